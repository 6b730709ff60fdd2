package acs_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/guardian/guardian/pkg/acs"
)

// BenchmarkServe is this package's share of one decision.
func BenchmarkServe(b *testing.B) {
	const line = "print(\"one line\")\n"
	for _, lines := range []int{1, 1 << 16} {
		body := signedCall("Write", map[string]any{"path": "a.py", "content": strings.Repeat(line, lines)})
		b.Run(fmt.Sprintf("bytes=%d", len(body)), func(b *testing.B) {
			b.SetBytes(int64(len(body)))
			b.ReportAllocs()
			for b.Loop() {
				req := must(acs.ParseRequest(must(acs.Parse(body))))
				if err := key.Verify(req.Envelope, req.SessionID); err != nil {
					b.Fatal(err)
				}
				must(req.Step())
				must(key.Sign(must(acs.Respond(req.ID, req.Result(acs.Allow))), req.SessionID))
			}
		})
	}
}

// BenchmarkParse reads a costly megabyte, as anyone may send without a key:
// many tokens, inside objects that are out of order at every level.
func BenchmarkParse(b *testing.B) {
	const depth = acs.MaxDepth - 1
	body := []byte(strings.Repeat(`{"b":`, depth) + "[" + strings.Repeat("1,", 1<<19) + "1]" + strings.Repeat(`,"a":1}`, depth))
	b.SetBytes(int64(len(body)))
	for b.Loop() {
		must(acs.Parse(body))
	}
}
