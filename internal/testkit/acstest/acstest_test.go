package acstest_test

import (
	"testing"

	"github.com/guardian/guardian/internal/testkit/acstest"
)

func TestValidate(t *testing.T) {
	for _, tt := range []struct {
		schema, doc string
		valid       bool
	}{
		{"hooks/memory-store.json", `{"content":{"value":1}}`, true},
		{"hooks/memory-store.json", `{"content":{"value":1,"provenance":{}}}`, false},
		{"hooks/memory-store.json", `{`, false},
		{"hooks/memory-context-retrieval.json", `{"results":[{"value":1,"stored_at":"today"}]}`, false},
		{"handshake.json", `{}`, true},
		{"handshake.json#/$defs/ServerHello", `{}`, false},
	} {
		t.Run(tt.schema, func(t *testing.T) {
			t.Parallel()
			if err := acstest.Validate(t, tt.schema, []byte(tt.doc)); (err == nil) != tt.valid {
				t.Errorf("%s: got %v, want valid = %v", tt.doc, err, tt.valid)
			}
		})
	}
}

// A spy notes a failure instead of reporting it.
type spy struct {
	testing.TB
	failed bool
}

func (s *spy) Errorf(string, ...any) { s.failed = true }

func TestCheckAnswer(t *testing.T) {
	acstest.Shared(t)
	const refusal = `{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"Parse error"}}`
	because := func(reason string) string {
		return `{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"Parse error","data":{"reason":"` + reason + `"}}}`
	}
	for answer, valid := range map[string]bool{
		because("invalid_json"):             true,
		because("too_deep"):                 false, // listed under another code
		because("json"):                     false,
		refusal:                             true,
		"[" + refusal + "," + refusal + "]": true,
		"[" + refusal + ",{}]":              false,
		`{"jsonrpc":"2.0","id":1}`:          false,
		"[]":                                false,
		"":                                  false,
	} {
		s := &spy{TB: t}
		if acstest.CheckAnswer(s, []byte(answer)); s.failed == valid {
			t.Errorf("%s: failed = %v", answer, s.failed)
		}
	}
}
