# Ends the man page with the variables and the exit codes of docs/cli.md.

function roff(text) {
  gsub(/\]\([^)]*\)|[][`]|^ +| +$/, "", text)
  gsub(/-/, "\\-", text)
  return "\\&" text
}

BEGIN { FS = "|" }
!/^\|/ { wanted = 0 }
wanted && !/^\|-/ { print ".TP\n\\fB" roff($2) "\\fR\n" roff($3) }
/^\| Variable / { wanted = 1; print ".SH ENVIRONMENT" }
/^\| Code / { wanted = 1; print ".SH EXIT STATUS" }
END {
  print ".SH SEE ALSO"
  print "The manual starts at \\fIshare/doc/keyshred/README.md\\fR, below the"
  print "installation's prefix."
}
