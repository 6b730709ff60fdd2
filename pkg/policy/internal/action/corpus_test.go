package action_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"testing"
)

// corpus returns commands that coding agents ran during ordinary work.
func corpus(tb testing.TB) []string {
	tb.Helper()
	data, err := os.ReadFile("../../../../../shared/corpora/benign-commands.jsonl")
	if errors.Is(err, fs.ErrNotExist) {
		tb.Skip("the corpus of benign commands is not beside this checkout")
	} else if err != nil {
		tb.Fatal(err)
	}
	var lines []string
	for line := range bytes.Lines(data) {
		var record struct{ Command string }
		if err := json.Unmarshal(line, &record); err != nil {
			tb.Fatal(err)
		}
		lines = append(lines, record.Command)
	}
	return lines
}

func TestFewOrdinaryCommandsAreOpaque(t *testing.T) {
	lines := corpus(t)
	n := 0
	for _, line := range lines {
		a := analyze(t, bash(line))
		checkInvariants(t, a)
		if isOpaque(a) {
			n++
			t.Logf("opaque: %.100q", line)
		}
	}
	t.Logf("%d of %d lines have an opaque command", n, len(lines))
	if n*100 > 2*len(lines) {
		t.Error("that is more than 2%")
	}
}

func BenchmarkCorpus(b *testing.B) {
	lines := corpus(b)
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		analyze(b, bash(lines[i%len(lines)]))
	}
}
