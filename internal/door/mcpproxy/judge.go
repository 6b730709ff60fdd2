package mcpproxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/internal/door/relay"
	"github.com/guardian/guardian/pkg/acs"
)

const (
	wrapped = "protocols/MCP/"
	// pause is how long messages fail at once after a Guardian was too late, so
	// that those in the queue do not each wait out the timeout.
	pause = time.Second
)

// offered are the methods of the hello. Those after the pattern are for a
// Guardian that reads no patterns.
var offered = []string{
	"*", "initialize", "server/discover", toolsList, toolsCall, "prompts/list", "prompts/get", "resources/list", "resources/templates/list",
	"resources/read", "resources/subscribe", "resources/unsubscribe", "subscriptions/listen", "completion/complete", "logging/setLevel",
	"sampling/createMessage", "elicitation/create", "roots/list", "tasks/get", "tasks/result", "tasks/list", "tasks/cancel",
	"tasks/update", "notifications/tasks", "notifications/tasks/status",
	cancelled, "notifications/message", "notifications/progress", "notifications/resources/updated",
}

// A link is the proxy's ACS session. It opens it when needed, and again after any failure.
type link struct {
	connect func() (*acs.Client, error)
	id      string

	mu      sync.Mutex
	session *acs.Session
	lateAt  time.Time
}

func (l *link) send(ctx context.Context, m acs.Message) (result acs.Result, err error) {
	for range 2 {
		var session *acs.Session
		if session, err = l.open(ctx); err != nil {
			return result, err
		}
		result, err = session.Send(ctx, m)
		if err == nil || relay.IsTooLarge(err) {
			return result, err
		}
		l.mu.Lock()
		l.fail(err)
		l.mu.Unlock()
		// A refusal decided nothing, and may come from a Guardian that has lost the session.
		if _, refused := errors.AsType[*acs.Error](err); !refused {
			break
		}
	}
	return result, err
}

func (l *link) open(ctx context.Context) (*acs.Session, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.session != nil {
		return l.session, nil
	} else if time.Since(l.lateAt) < pause {
		return nil, context.DeadlineExceeded
	}
	client, err := l.connect()
	if err != nil {
		return nil, err
	}
	offer := acs.ClientHello{Methods: []string{acs.SessionEnd.Method()}}
	for _, method := range offered {
		offer.Methods = append(offer.Methods, wrapped+method)
	}
	if l.session, err = client.Open(ctx, l.id, offer); err != nil {
		l.fail(err)
	}
	return l.session, err
}

// fail is called with mu held.
func (l *link) fail(err error) {
	if l.session = nil; errors.Is(err, context.DeadlineExceeded) {
		l.lateAt = time.Now()
	}
}

// close ends the session, if that can be done quickly.
func (l *link) close(ctx context.Context) {
	if !l.mu.TryLock() {
		return
	}
	defer l.mu.Unlock()
	if l.session != nil {
		ctx, cancel := context.WithTimeout(ctx, pause)
		defer cancel()
		_, _ = l.session.Step(ctx, acs.SessionEnd, map[string]string{"reason": "completed"}) // nothing depends on it
	}
}

// A denial is a Guardian's word that a message must not go ahead.
type denial struct{ acs.Result }

func (d denial) Error() string {
	text := map[acs.Decision]string{acs.Ask: "Guardian needs a person's approval first.", acs.Defer: "Guardian cannot decide yet; try again later."}[d.Decision]
	text = strings.TrimSpace(cmp.Or(text, "Guardian denied this.") + " " + d.Reasoning)
	if len(d.ReasonCodes) > 0 {
		text += fmt.Sprintf(" [%s]", strings.Join(d.ReasonCodes, ", "))
	}
	return text
}

func isDenial(err error, code string) bool {
	d, ok := errors.AsType[denial](err)
	return ok && slices.Contains(d.ReasonCodes, code)
}

// These are shown to the model, so they take nothing from their cause.
var (
	errTooLarge  = errors.New("the message is too large for the Guardian; ask for less, or raise its max-request-bytes")
	errUndecided = errors.New("no usable decision came from the Guardian; check that `guardian serve` is running, and try again (this server's log has the cause)")
)

// isRecorded reports whether the Guardian has recorded the step that judge returned an error for.
func isRecorded(err error) bool {
	d, denied := errors.AsType[denial](err)
	return err == nil || denied && d.ChainHash != ""
}

// judge returns what to forward for m, which travels under a method. The error
// is fit for the model to read.
func (p *proxy) judge(ctx context.Context, method string, m *message) (jsontext.Value, error) {
	if m.isEmpty(method) {
		return m.JSON, nil
	}
	result, err := p.link.send(ctx, p.step(method, m, m.Document))
	return p.carryOut(method, m.Document, result, err)
}

// step wraps a message in ACS. The document is m's own, or what was cut from that.
func (p *proxy) step(method string, m *message, d relay.Document) acs.Message {
	server := map[string]any{"name": p.Name, "command": p.Command}
	if version := p.version.Load(); version != nil {
		server["version"] = *version
	}
	if m.method == toolsCall {
		server["listed"] = m.listed
	}
	if m.task != nil {
		server["task"] = *m.task
	}
	metadata := d.Metadata()
	metadata["x_guardian_mcp_server"] = server

	// An id cannot be an object. In a tool's definition, a pin's digest is that of the string.
	payload := d.View
	if method == toolsList || method == cancelled {
		payload = relay.QuoteNumbers(payload)
	} else if m.id != nil {
		payload = payload.With("id", m.key())
	}
	return acs.Message{Method: wrapped + method, Payload: payload, Metadata: metadata}
}

// carryOut returns what to forward, given what came of sending a document to the Guardian.
func (p *proxy) carryOut(method string, sent relay.Document, result acs.Result, failure error) (jsontext.Value, error) {
	if failure != nil {
		p.logf("no decision on %.100s: %v", wrapped+method, failure)
	}
	switch {
	case relay.IsTooLarge(failure):
		return nil, errTooLarge
	case failure != nil:
		return nil, errUndecided
	case result.Decision == acs.Allow:
		return sent.JSON, nil
	case result.Decision != acs.Modify:
		return nil, denial{result}
	}
	if names := result.PolicyData.Get("withheld_tools"); !names.IsZero() {
		p.logf("withheld %.1000s; see `guardian pins list`", names)
	}
	return modify(sent, result)
}
