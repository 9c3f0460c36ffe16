# complete.zsh FOLDER LINE: prints LINE as a tab completes it in a real zsh.
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell "fpath=(${(q)1} \$fpath); autoload compinit; compinit -u -D; bindkey -e"
zpty -w shell 'show() { print -r "<${:-}line>$BUFFER</line>"; exit }; zle -N show; bindkey ^T show'
zpty -w shell 'zle-line-init() print "<${:-}ready>"; zle -N zle-line-init'
zpty -r shell output '*<ready>*'
zpty -wn shell "$2"$'\t\C-T'
zpty -r shell output '*<line>*</line>*'
print -r -- "${${output##*<line>}%%</line>*}"
