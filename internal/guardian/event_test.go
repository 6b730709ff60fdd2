//go:build unix

package guardian_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/observe"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/pkg/acs"
)

func TestObserversSeeEveryAnswerAndChangeNone(t *testing.T) {
	var seen []string
	g := start(t, guardiantest.AllowAll, func(c *guardian.Config) {
		c.Observers = []observe.Observer{
			func(*observe.Event) { panic("a broken observer") },
			func(e *observe.Event) {
				code, _ := e.Refusal()
				seen = append(seen, fmt.Sprintf("%s/%d authentic=%t recorded=%t", e.Decision(), code, e.Request != nil, e.Receipt != nil && e.Commit > 0))
			},
		}
	})
	s := g.Open()
	call := s.CallEnvelope("read", "{}")
	s.Send(call).Want(acs.Allow)
	g.Raw(fmt.Appendf(nil, "[%s,%s]", call, unsigned(call)))
	g.Raw([]byte("{"))
	s.Method(acs.MethodPing, "{}")
	_ = g.Store.Close()
	s.Call("read", "{}").Want(acs.Deny, "not_recorded")

	equal(t, "events", strings.Join(seen, "\n"), `/0 authentic=true recorded=true
allow/0 authentic=true recorded=true
/-32005 authentic=true recorded=false
/-32004 authentic=false recorded=false
/-32700 authentic=false recorded=false
/0 authentic=false recorded=false
deny/0 authentic=true recorded=false`)
}
