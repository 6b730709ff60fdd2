package action

import (
	"testing"

	"github.com/guardian/guardian/internal/text/yamlfile"
)

// FuzzRows checks that rows which load can be applied to any line.
func FuzzRows(f *testing.F) {
	f.Add("{program: a b|c, options: -f=read -n:query, operands: copy... target, traits: one-dash}", "a b -f x y z")
	f.Add("{program: a*, subcommand: '** ^b', if-flags: -x=c*, unless-count: 1+, if-env: A=b, "+
		"effect: publishes, loss: L, stop: a, pass: b}", "A=b ab -v 1 b -x c")
	f.Add("{program: a, if-check: no-changes, effect: publishes, loss: L, stop: a, pass: b}", "a -- b c")
	f.Add("{program: git checkout, operands: rest}", "git checkout -f a -- b c")
	f.Fuzz(func(t *testing.T, text, line string) {
		file := yamlfile.Parse("rows", []byte(text))
		rows := ParseRows(file.Root)
		if file.Err() != nil {
			return
		}
		a, err := Analyze(t.Context(), Call{RawCommand: line, Programs: NewTable(rows)})
		for _, c := range a.Commands {
			if len(c.Effects) != len(c.Losses) || err != nil {
				t.Errorf("got %+v, %v", c, err)
			}
		}
	})
}
