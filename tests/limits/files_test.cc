// Files past their limits, most of them endless, given to the real program.

#include "absl/strings/str_cat.h"
#include "tests/limits/capped.h"

namespace keyshred::test {
namespace {

struct Refusal {
  const char* name;
  // For a shell. `ks` is the program, `repeat TEXT [BYTES]` writes a text over
  // and over on one line, and $KEY is the verifier key.
  const char* script;
  const char* cause;
  int exit_code = 2;
};

constexpr std::initializer_list<Refusal> kRefusals = {
    {"Payload", "ks encrypt --subject 1 --text /dev/zero", "67108864 bytes"},
    {"Ciphertext", "{ printf ks1:; repeat A; } | ks decrypt",
     "100663296 bytes"},
    {"WrappedKey", "ks data-key unwrap /dev/zero", "4096 bytes"},
    {"BlindIndexValue", "repeat a | ks blind-index --index i", "65536 bytes"},
    {"Subject", "ks encrypt --subject $(repeat a 1025)", "1024 bytes"},
    {"Category", "ks encrypt --subject 1 --category $(repeat a 65)", "64"},
    {"HoldBasis",
     "ks hold place --subject 1 --owner o --review 2999-01-01 --basis "
     "$(repeat a 4097)",
     "4096 bytes"},
    {"TokenLife", "ks token create --name n --role service --ttl 11y", "10y"},
    {"TokenScope",
     "ks token create --name n --role service $(seq -f --tenant=%g 1001)",
     "at most 1000"},

    {"TableRow", R"({ printf 'id,a\n1,"'; repeat x; } | encrypt_records)",
     "over 64 MiB"},
    {"TableColumns",
     R"({ printf 'id,a\n'; repeat , 9000000; } | encrypt_records)",
     "over 100,000 columns"},
    {"WidestHeaderInAnotherOrder",
     "{ echo id,a,$(seq -s, 99990); echo $(seq -s, 99990 -1 1),a,id; } | "
     "encrypt_records",
     "another order"},
    {"JsonRow", R"({ printf '{"a":"'; repeat x; } | encrypt_records)",
     "over 64 MiB"},
    {"JsonDepth", R"({ printf '{"a":'; repeat [ 60000000; } | encrypt_records)",
     "over 200 deep"},
    {"JsonFields",
     R"({ printf '{'; repeat '"a":1,' 60000000; } | encrypt_records)",
     "would be over 64 MiB"},

    {"ListBytes", "yes | ks erasures check --from -", "268435456 bytes"},
    {"ListSubjects", "seq 3000000 | ks erasures check --from -",
     "1 to 1000000 subjects"},
    {"ListColumns", "repeat x, 100000000 | ks erasures check --from -",
     "over 100,000 columns"},
    {"Candidates", "{ echo tenant,value; yes a,1; } | ks tenant candidates -",
     "more than 10000 rows"},

    {"CatalogBytes", "ks catalog apply /dev/zero", "1048576 bytes"},
    {"CatalogDepth", "repeat [ 1000000 | apply_catalog", "more than 16 deep"},
    {"CatalogAliases",
     R"({ echo 'a: &a x'; last=a; for next in b c d e f g h i j; do
          echo "$next: &$next [$(repeat "*$last," 60)]"; last=$next; done; } |
        apply_catalog)",
     "too many values"},
    {"CatalogSection",
     "{ echo identities:; seq -f '  i%g:' 2001; } | apply_catalog",
     "at most 2000 entries"},
    {"CatalogMatches",
     R"(echo "{stores: {s: {kind: sqlite, location: f}}, targets: {t: {store: s,
        table: t, action: delete, match: [$(repeat '{a: subject},' 845)]}}}" |
        apply_catalog)",
     "more than 64 matches"},
    {"PatternBytes", "apply_pattern $(repeat a/ 1024){subject}",
     "at most 1024 bytes"},
    {"PatternVariables", "apply_pattern $(repeat {subject}/ 90)",
     "at most 8 placeholders"},
    {"TenantPolicy", "ks tenant policy /dev/zero", "1048576 bytes"},

    {"SettingsBytes", "ks init --dir new --settings /dev/zero",
     "1048576 bytes"},
    {"SettingsDepth",
     "repeat [ 1000000 >s.yaml; ks init --dir new --settings s.yaml",
     "more than 16 deep"},
    {"SettingsWithAStrayComma",
     "echo , >s.yaml; ks init --dir new --settings s.yaml", "a stray ','"},
    {"UnsealKey",
     "unset KEYSHRED_UNSEAL_KEY; KEYSHRED_UNSEAL_FILE=/dev/zero ks init "
     "--dir new",
     "at most 16384 bytes"},
    {"Certificates",
     "KEYSHRED_ADDRESS=127.0.0.1:$PORT KEYSHRED_CA=/dev/zero ks status",
     "4194304 bytes"},

    {"ReceiptFile", "ks verify /dev/zero --key $KEY", "134217728 bytes"},
    {"ReceiptBytes", "repeat x 67108865 | ks verify - --key $KEY",
     "at most 67108864 bytes"},
    {"ReceiptDepth", "repeat [ 60000000 | ks verify - --key $KEY",
     "more than 16 deep"},
    {"ReceiptValues",
     "{ printf [; repeat 0, 60000000; } | ks verify - --key $KEY",
     "more than 2000000 JSON values"},
    {"LedgerLine", "ks audit ledger /dev/zero --key $KEY", "16777216 bytes"},
    {"CheckpointBytes", "ks audit ledger --since /dev/zero", "67108864 bytes"},
    {"CheckpointDepth",
     R"({ printf '{"a":'; repeat [ 60000000; } | ks audit ledger --since -)",
     "more than 16 deep"},
    {"ManifestLine",
     "apply_pattern {subject}/ >/dev/null; mkdir -p copy; "
     "ks manifest apply /dev/zero --store s=copy",
     "67108864 bytes"},
    {"Callback", "ks case confirm --reference r /dev/zero", "1024 bytes"},
    {"BackupBlock",
     R"(ks vault backup -o b --without-recovery-key >/dev/null
        size=$(od -An -j24 -N2 -tu2 --endian=big b)
        head -c $((30 + size)) b >huge; printf '\177\0\0\0' >>huge
        truncate -s 3G huge; ks vault restore --drill huge)",
     "is damaged", 5},
};

constexpr const char* kShellHelpers = R"sh(
ks() { "$PROGRAM" "$@"; }
repeat() {
  yes "$(printf "%.0s$1" $(seq 4096))" | tr -d '\n' | head -c "${2:-1T}"
}
encrypt_records() { ks records encrypt --subject-field id --fields a; }
apply_catalog() { cat >catalog.yaml; ks catalog apply catalog.yaml; }
apply_pattern() {
  echo "{stores: {s: {kind: files, location: f}},
    targets: {t: {store: s, pattern: '$1', action: delete}}}" | apply_catalog
}
)sh";

using FileLimits = CappedTest;

TEST_F(FileLimits, InputPastEachIsRefusedUnderTheCaps) {
  TestServer vault("listen: 127.0.0.1:0\n");
  Cap(vault.process().pid());
  Environment environment = vault.environment();
  environment.insert(
      {{"PROGRAM", KeyshredProgram()},
       {"KEY", vault.verifier_key()},
       {"PORT", vault.address().substr(vault.address().rfind(':') + 1)}});
  for (const Refusal& refusal : kRefusals) {
    const std::string script =
        absl::StrCat("ulimit -d ", kMemoryCap >> 10, "; ulimit -t ",
                     kSecondsCap, kShellHelpers, refusal.script);
    EXPECT_THAT(Program({"/bin/sh", "-c", script}, environment,
                        vault.folder().path(), "")
                    .Wait(),
                ExitsWith(refusal.exit_code, refusal.cause))
        << refusal.name;
  }
  EXPECT_THAT(vault.Run({"encrypt", "--subject", "1"}), Succeeds());
}

}  // namespace
}  // namespace keyshred::test
