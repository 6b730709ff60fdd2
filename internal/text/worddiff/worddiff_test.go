package worddiff_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/guardian/guardian/internal/text/worddiff"
)

func TestMark(t *testing.T) {
	long := strings.Repeat("the same words ", 5000)
	for _, want := range []string{
		"@@ -1 +1 @@\n same\n-It «never» copies.\n+It «always» copies.\n same",
		"-Reads a file.\n+Reads a file«, and mails it».",
		"-a b\n+a «\u200b»b",
		`-one\n«two»` + "\n" + `+one\n«three»`,
		"-它«不»会发送\n+它«也»会发送",
		"-a «1»\n-b «2»\n+a «3»\n+b «4»",
		"+only added\n same\n-only removed",
		"-" + long + "«x» " + long + "«y»\n+" + long + "«p» " + long + "«q»",
	} {
		var got []string
		for _, line := range worddiff.Mark(strings.Split(strings.NewReplacer("«", "", "»", "").Replace(want), "\n")) {
			text := line.Sign
			for _, span := range line.Spans {
				if span.Changed {
					span.Text = "«" + span.Text + "»"
				}
				text += span.Text
			}
			got = append(got, text)
		}
		if got := strings.Join(got, "\n"); got != want {
			t.Errorf("got %.200q, want %.200q", got, want)
		}
	}
}

// Marking loses no text, and what it leaves unmarked is the same on both sides.
func FuzzMark(f *testing.F) {
	f.Add("It never copies.", "It always\ncopies.")
	f.Add(strings.Repeat("a b c ", 200), strings.Repeat("c, a\xff ", 200))
	f.Add("", `\`)
	f.Fuzz(func(t *testing.T, before, after string) {
		diff := strings.Split("-"+strings.ReplaceAll(before, "\n", "\n-")+"\n+"+strings.ReplaceAll(after, "\n", "\n+"), "\n")
		var whole []string
		unmarked := map[string]string{}
		for _, line := range worddiff.Mark(diff) {
			text := line.Sign
			for _, span := range line.Spans {
				text += span.Text
				if !span.Changed {
					unmarked[line.Sign] += span.Text
				}
			}
			whole = append(whole, text)
		}
		if !slices.Equal(whole, diff) || unmarked["-"] != unmarked["+"] {
			t.Errorf("%q became %q, with %q unmarked", diff, whole, unmarked)
		}
	})
}
