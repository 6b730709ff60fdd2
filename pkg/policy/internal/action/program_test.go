package action

import (
	"slices"
	"strings"
	"testing"
)

// TestTables catches the slips that the notation of the tables allows.
func TestTables(t *testing.T) {
	valueRoles := []role{
		asText, asGuess, asOperand, asRead, asWrite, asDelete, asCopy, asMove, asTarget, asFolder, asDir, asPattern,
		asPatternFile, asFilter, asURL, asRepo, asPort, asUpload, asSave, asVolume, asSetting, asShell, asCode,
		asCommand, asLine, asRest,
	}
	optionRoles := append([]role{"", asRecursive, asInPlace, asQuery}, valueRoles...)

	seen := set{}
	for _, table := range tables() {
		for names, p := range table {
			for name := range strings.SplitSeq(names, ",") {
				name = strings.Join(strings.Fields(name), " ")
				if seen[name] || name != strings.ToLower(name) {
					t.Errorf("%q is listed twice or not in lower case", name)
				}
				seen[name] = true
			}
			u := p.parse()
			for spelling, opt := range u.option {
				if strings.IndexAny(spelling, "-+") != 0 || !slices.Contains(optionRoles, opt.role) {
					t.Errorf("%s: bad option %q with role %q", names, spelling, opt.role)
				}
			}
			for _, r := range u.roles {
				if !slices.Contains(valueRoles, r) {
					t.Errorf("%s: bad operand %q", names, r)
				}
			}
		}
	}
}
