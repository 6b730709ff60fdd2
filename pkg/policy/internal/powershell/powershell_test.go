package powershell_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/guardian/guardian/pkg/policy/internal/powershell"
)

func TestErrors(t *testing.T) {
	for script, want := range map[string]error{
		"a 'b''c' \"d`\"$(e)\" <# f #> @g": nil,
		"a 'b":                             powershell.ErrSyntax,
		"a (b":                             powershell.ErrSyntax,
		"a }":                              powershell.ErrSyntax,
		"a | ":                             powershell.ErrSyntax,
		"@'\na":                            powershell.ErrSyntax,
		"[ValidateScript({a})]$b = 1":      powershell.ErrSyntax,
		strings.Repeat("(", 1<<20):         powershell.ErrTooDeep,
		strings.Repeat(`"$(`, 1<<18):       powershell.ErrTooDeep,
		strings.Repeat("$a=", 1<<18):       powershell.ErrTooDeep,
		strings.Repeat("-", 1<<20):         powershell.ErrTooDeep,
	} {
		if _, err := powershell.Parse(script); !errors.Is(err, want) {
			t.Errorf("%.40q gives %v, want %v", script, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("foreach ($a in 1..3) { if ($a -gt 1MB) { b -c:$d @e 2>&1 > f } else { [g]::h($i[0], @{j = 'k'}) } }")
	f.Add("function a([int]$b = 1) { switch -regex ($b) { c { & \"$d`n\" --% e } } }\n@\"\n$(f)\n\"@ | g")
	f.Fuzz(func(t *testing.T, text string) {
		// No text on later lines can hide a command.
		script, _ := powershell.Parse("first\n" + text)
		if n := script.Kids[0]; n.Kind != powershell.Command || n.Kids[0].Text != "first" {
			t.Errorf("the first statement is %+v", n)
		}
	})
}
