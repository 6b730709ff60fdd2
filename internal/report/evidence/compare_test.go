package evidence_test

import (
	"slices"
	"testing"

	"github.com/guardian/guardian/internal/report/evidence"
	"github.com/guardian/guardian/pkg/auditchain"
)

// Marks are stored, so they must not depend on which characters Go holds to be printable.
func TestAMarkIsOfASCIIText(t *testing.T) {
	call := &auditchain.Receipt{SessionID: "s", RequestID: "r"}
	var effect auditchain.Receipt
	effect.Effect.Sink = "caf\u00e9"
	want := auditchain.Sum([]byte(`"caf\u00e9" ["s" "r" ""]`)).String()
	if got := evidence.Marks(call, &effect); !slices.Equal(got, []string{want}) {
		t.Errorf("got %s, want %s", got, want)
	}
}
