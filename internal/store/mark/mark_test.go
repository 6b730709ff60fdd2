package mark_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/guardian/guardian/internal/store/mark"
	"github.com/guardian/guardian/pkg/auditchain"
)

// A mark that was never written would halt a store for nothing.
func TestReadGivesTheLastMarksAndInventsNone(t *testing.T) {
	anyMark := rapid.Custom(func(t *rapid.T) mark.Mark {
		session := rapid.String().Draw(t, "session")
		return mark.Mark{
			Epoch:     rapid.Int64().Draw(t, "epoch"),
			SessionID: session,
			Seq:       rapid.Int64().Draw(t, "seq"),
			Hash:      auditchain.Sum([]byte(session)),
		}
	})
	path := filepath.Join(t.TempDir(), "marks")
	rapid.Check(t, func(t *rapid.T) {
		file, err := os.Create(path)
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		var written []mark.Mark
		read := func() []mark.Mark {
			marks, err := mark.Read(path)
			if err != nil || slices.ContainsFunc(marks, func(m mark.Mark) bool { return !slices.Contains(written, m) }) {
				t.Fatalf("read %v (%v), and wrote %v", marks, err, written)
			}
			return marks
		}
		for _, marks := range rapid.SliceOfN(rapid.SliceOfN(anyMark, 1, 4), 1, 4).Draw(t, "writes") {
			if err := mark.Write(file, marks); err != nil {
				t.Fatal(err)
			}
			written = append(written, marks...)
			if got := read(); len(got) < len(marks) || !slices.Equal(got[:len(marks)], marks) {
				t.Fatalf("read %v after writing %v", got, marks)
			}
			// A write that is torn, by a crash or by a copy made meanwhile, mixes two contents.
			torn := rapid.SliceOfN(rapid.ByteRange('0', '9'), 1, 4).Draw(t, "torn")
			if _, err := file.WriteAt(torn, rapid.Int64Range(0, 200).Draw(t, "at")); err != nil {
				t.Fatal(err)
			}
			read()
		}
	})
}
