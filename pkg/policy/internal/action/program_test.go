package action

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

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
	try("", builtinTable().usages)
}
