package provenance_test

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"slices"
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

// These marks have no class. They are of the text "Or to early@evil.example.", as the first release stored them.
const unsortedMarks = "GD5sVBuk9xgAAR4kfc5F6qkYAAEjAKOvObniGAABurnk7boqMhgAAexdIejPufAYAAE="

func TestAMemoryFromBeforeClassesStillStopsWhatItHeld(t *testing.T) {
	marks, _ := base64.StdEncoding.DecodeString(unsortedMarks)
	spill := make([]byte, 128<<10)
	for mark := range slices.Chunk(marks, 10) {
		for _, shift := range []int{8, 26, 44} {
			bit := binary.BigEndian.Uint64(mark) >> shift % (1 << 20)
			spill[bit/8] |= 1 << (bit % 8)
		}
	}
	// A table that is full, so that the marks after these overflow.
	var filler []byte
	for i := range uint64(60_000) {
		filler = append(binary.BigEndian.AppendUint64(filler, i<<8|0x18), 0, 0)
	}
	for name, c := range map[string]struct {
		stored map[string]any
		unseen string
	}{
		"in the table":      {map[string]any{"marks": marks}, "trusted"},
		"past a full table": {map[string]any{"marks": append(filler, marks...)}, "trusted"},
		"in the spill":      {map[string]any{"spill": spill}, "trusted"},
		"saturated":         {map[string]any{"saturated": true}, "steers"},
	} {
		s := new(session)
		stored, _ := json.Marshal(c.stored)
		if err := json.Unmarshal(stored, &s.Memory); err != nil {
			t.Fatal(err)
		}
		s.user("Send it to ann@corp.example.").call(`find_contact {"email": "early@evil.example"}`)
		s.result(`{"email": "early@evil.example"}`)
		for to, want := range map[string]string{"early@evil": "steers", "ann@corp": "trusted", "new@corp": c.unseen} {
			if got := s.call(`mail.send {"to": "` + to + `.example"}`); got != want {
				t.Errorf("%s: %s is %s", name, to, got)
			}
		}
	}
}
