package provenance_test

import (
	"encoding/json"
	"testing"

	"github.com/guardian/guardian/pkg/provenance"
)

func TestStoredFormsAreReadAndWrittenUnchanged(t *testing.T) {
	const node = `{"id":"p","digest":"d","origins":["retrieved"],"causes":["p"]}`
	const source = `{"session_id":"s","seq":2,"request_id":"r","origin":"tool_output"}`
	keeps[provenance.Graph](t, `{"nodes":{"p":`+node+`},"steps":{"r":["p"]},"bytes":9}`)
	keeps[provenance.Lineage](t, `{"step":"r","ids":["p"],"nodes":[`+node+`]}`)
	keeps[provenance.Sightings](t, `{"sources":[`+source+`],"marks":"AAAAAAAAAQgAAQ==","spill":"AQ==","saturated":true}`)
	keeps[provenance.Memory](t, `{"sources":[`+source+`],"marks":"AAAAAAAAAQgAAQ==","saturated":true}`)
}

func keeps[T any](t *testing.T, stored string) {
	t.Helper()
	var v T
	if err := json.Unmarshal([]byte(stored), &v); err != nil {
		t.Fatal(err)
	}
	if got, err := json.Marshal(v); string(got) != stored || err != nil {
		t.Errorf("%T: %s became %s, %v", v, stored, got, err)
	}
}
