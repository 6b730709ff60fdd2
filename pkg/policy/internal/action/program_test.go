package action

import (
	"maps"
	"math/rand/v2"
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

// TestOddArguments gives every program its own options in senseless orders,
// which reaches code that the fuzzer would have to guess a name to reach.
func TestOddArguments(t *testing.T) {
	odd := []string{"", "-", "--", "a", "/", ".", ":", "=", "@", "%", "{}", ";", "+", ":::", "a:b", "-exec", "$X", "~"}
	random := rand.New(rand.NewPCG(1, 2))
	var try func(prefix string, c catalog)
	try = func(prefix string, c catalog) {
		for _, name := range slices.Sorted(maps.Keys(c)) {
			words := slices.Concat(odd, slices.Sorted(maps.Keys(c[name].option)))
			for n := range 200 {
				line := prefix + name
				for range n % 5 {
					line += ` "` + words[random.IntN(len(words))] + `"`
				}
				a, err := Analyze(t.Context(), Call{RawCommand: line + " | cat"})
				if err != nil || len(a.Commands) == 0 {
					t.Fatalf("%s gives %+v, %v", line, a, err)
				}
			}
			try(prefix+name+" ", c[name].children)
		}
	}
	try("", programs())
}
