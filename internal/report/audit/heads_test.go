package audit

import (
	"fmt"
	"os"
	"testing"

	"github.com/guardian/guardian/pkg/auditchain"
)

func TestHeadsSpillToAFile(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	h := newHeads()
	h.limit = 7
	model := map[string]auditchain.Head{}
	for i := range 5000 {
		id := fmt.Sprint(i * i % 1009)
		got, found, err := h.get(id)
		if want, known := model[id]; err != nil || found != known || known && got != want || len(h.recent) > h.limit {
			t.Fatalf("step %d: got %v, %v, %v; want %v", i, got, found, err, want)
		}
		model[id] = auditchain.Head{SessionID: id, Seq: int64(i - 1), Hash: sessionKey(fmt.Sprint(i)), ChainHash: sessionKey(id)}
		if err := h.put(t.Context(), model[id]); err != nil {
			t.Fatal(err)
		}
	}
	h.close()
	if left, err := os.ReadDir(folder); len(left) > 0 || err != nil {
		t.Errorf("left %v behind: %v", left, err)
	}
}
