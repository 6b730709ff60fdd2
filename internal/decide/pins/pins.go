// Package pins holds MCP servers to the tools, the command and the version that they had.
// What changes is withheld from the model until a person approves it.
package pins

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	"github.com/guardian/guardian/internal/decide/step"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/redact/secret"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
)

// A Mode says when a definition that is new becomes the pinned one.
type Mode string

// The ways to pin.
const (
	FirstSight Mode = "first-sight"
	OnApproval Mode = "approval"
)

// State is what a session knows of its MCP server.
type State struct {
	Server step.MCPServer `json:"mcp_server,omitzero"` // as the server named itself
}

// A Tracker checks one step against the pins.
type Tracker struct {
	*State
	Mode Mode

	withheld withheld
}

// LockName names the lock on all the pins of one holder of keys.
func LockName(holder string) string { return "pins of " + holder }

// Check pins what a server shows, and denies a call to what has changed.
func (t *Tracker) Check(ctx context.Context, s *step.Step) (err error) {
	if !s.Wrapped {
		return nil
	}
	method, _ := acs.SplitMCP(s.Method)
	result := s.Payload.Get("result")
	switch {
	case s.Hook == acs.ToolCallRequest:
		err = t.checkCall(ctx, s)
	case result.IsZero():
	case method == "tools/list":
		err = t.checkList(ctx, s, result)
	case method == "initialize" || method == "server/discover":
		info := cmp.Or(result.Get("serverInfo"), result.Get("_meta", "io.modelcontextprotocol/serverInfo"))
		if name := info.Get("name").Text(); name != "" && !s.MCPServer().NamedByClient {
			version := redact.Short(info.Get("version").Text())
			t.Server = step.MCPServer{Name: redact.Short(name), Version: acs.Quote(version)}
		}
	}
	if objection, ok := errors.AsType[*step.Objection](err); ok && s.Observe {
		s.Find(objection.Code, "")
		return nil
	}
	return err
}

func (t *Tracker) checkCall(ctx context.Context, s *step.Step) error {
	server := s.MCPServer()
	launch, tool := launchPins(s, server), newPin(s, server, store.ToolPin, s.Tool.Name, acs.Value{})
	c, err := t.compare(ctx, s, append(launch, tool))
	if err != nil {
		return err
	}
	// A call that goes ahead may need the transaction for its limits, so only
	// one that is stopped writes pins.
	if c.firstHeld(launch...) != nil {
		c.save(s)
	}
	if held := c.firstHeld(append(launch, tool)...); held != nil {
		return objectionTo(held)
	}
	_, listed := c.after[tool.ID]
	if server.NamedByClient && (!listed || s.Metadata.Get(step.ServerMember, "listed").String() == "false") {
		return step.Deny("tool_unlisted", "The server has not listed this tool, so it cannot be called. "+
			"List the server's tools, and call one of those.")
	}
	return nil
}

// launchPins returns the pins that stand before all of a server's tools.
func launchPins(s *step.Step, server step.MCPServer) []store.Pin {
	command := newPin(s, server, store.CommandPin, "", server.Command)
	// A tool's definition is kept whole, or a mask could hide a change from its approver.
	command.Seen.Value = command.Seen.Value.Rewrite(secret.Mask)
	return []store.Pin{command, newPin(s, server, store.VersionPin, "", server.Version)}
}

// newPin returns what one step shows of a pin. The value is absent if it shows nothing.
func newPin(s *step.Step, server step.MCPServer, kind store.PinKind, tool string, value acs.Value) store.Pin {
	return store.Pin{
		ID:     "pin_" + s.Digest.Name("pin", s.Principal(), server.Name, string(kind), tool)[:16],
		Holder: s.Principal(),
		Server: redact.Short(server.Name),
		Kind:   kind,
		Tool:   redact.Short(tool),
		// The digest is keyed, so a server cannot search for two that start alike.
		Seen:   store.Definition{Digest: s.Digest.Name("definition", value.String())[:16], Value: value},
		SeenAt: s.Now().UTC().Truncate(time.Microsecond),
	}
}

// A comparison is what becomes of the stored pins, given what a step shows.
type comparison struct {
	ids           []string
	before, after map[string]store.Pin // by id
	changes       []store.Write
}

// compare holds what was seen, first of the launch and then of tools, against the stored pins.
func (t *Tracker) compare(ctx context.Context, s *step.Step, seen []store.Pin) (c comparison, err error) {
	for _, pin := range seen {
		c.ids = append(c.ids, pin.ID)
	}
	if c.before, err = s.Store.PinsByID(ctx, c.ids...); err != nil {
		return c, err
	}
	c.after = maps.Clone(c.before)
	trusting := t.Mode != OnApproval
	for _, pin := range seen {
		old, known := c.after[pin.ID]
		// A server that goes back to what is pinned does not clear its record.
		if !pin.Seen.Value.IsZero() && pin.Seen.Digest != old.Pinned.Digest && pin.Seen.Digest != old.Seen.Digest {
			pin.Pinned, pin.Approver = old.Pinned, old.Approver
			switch {
			case !known && trusting:
				pin.State, pin.Pinned = store.Pinned, pin.Seen
			case pin.Pinned.Digest == "":
				pin.State = store.Unapproved
			default:
				pin.State = store.Changed
			}
			c.after[pin.ID], c.changes = pin, append(c.changes, pin)
		}
		// A server that is no longer the same gets no first sight.
		trusting = trusting && (pin.Kind == store.ToolPin || c.firstHeld(pin) == nil)
	}
	return c, nil
}

// save has the changes written with the step's record, provided that nobody else has
// changed those pins by then. Otherwise the step is decided again.
func (c comparison) save(s *step.Step) {
	if c.changes == nil {
		return
	}
	s.Write(c.changes...)
	s.Locks = append(s.Locks, LockName(s.Principal()))
	s.Preconditions = append(s.Preconditions, func(ctx context.Context, tx *store.Tx) error {
		now, err := tx.PinsByID(ctx, c.ids...)
		if err == nil && !maps.EqualFunc(now, c.before, isSame) {
			return store.ErrStale
		}
		return err
	})
}

func isSame(a, b store.Pin) bool {
	return a.State == b.State && a.Pinned.Digest == b.Pinned.Digest && a.Seen.Digest == b.Seen.Digest
}

// firstHeld returns the first of some pins that awaits approval, or nil.
func (c comparison) firstHeld(among ...store.Pin) *store.Pin {
	for _, wanted := range among {
		if pin, known := c.after[wanted.ID]; known && pin.State != store.Pinned {
			return &pin
		}
	}
	return nil
}

// objectionTo explains a pin that awaits approval. The model reads that, so it has
// none of the server's text.
func objectionTo(pin *store.Pin) *step.Objection {
	code, what, why := "server_", "The server's "+string(pin.Kind), "has not been approved"
	if pin.Kind == store.ToolPin {
		code, what = "tool_", "The tool's definition"
	}
	if pin.State == store.Changed {
		why = "has changed since it was pinned"
	}
	remedy := "A person must review " + pin.ID + " with `guardian pins list` and approve it."
	return &step.Objection{Code: code + string(pin.State), Reasoning: what + " " + why + ". " + remedy}
}
