package guardian

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/guardian/guardian/internal/redact/secret"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
)

// Pinning says when a definition that is new becomes the pinned one.
type Pinning string

// The ways to pin.
const (
	PinFirstSight Pinning = "first-sight"
	PinApproval   Pinning = "approval"
)

// serverMember is the member of a step's metadata that names its MCP server.
const serverMember = "x_guardian_mcp_server"

var toolUnlisted = objection{"tool_unlisted", "The server has not listed this tool, so it cannot be called. List the server's tools, and call one of those."}

// An mcpServer is the other end of a wrapped message.
type mcpServer struct {
	Name    string    `json:"name"`
	Version acs.Value `json:"version,omitzero"`

	command acs.Value
	named   bool // by the client, and not by itself
}

func (j *judgement) mcpServer() mcpServer {
	claim := j.Metadata.Get(serverMember)
	if name := claim.Get("name").Text(); name != "" {
		return mcpServer{Name: name, Version: claim.Get("version"), command: claim.Get("command"), named: true}
	}
	return cmp.Or(j.traits.MCPServer, mcpServer{Name: "agent " + j.AgentID})
}

// checkPins holds MCP servers to the tools, the command and the version that they had.
func (j *judgement) checkPins(ctx context.Context) (o *objection, err error) {
	if !j.step.Wrapped {
		return nil, nil
	}
	method, _ := acs.SplitMCP(j.Method)
	switch result := j.step.Payload.Get("result"); {
	case j.step.Hook == acs.ToolCallRequest:
		o, err = j.checkPinnedCall(ctx)
	case result.IsZero():
	case method == "tools/list":
		o, err = j.checkList(ctx, result)
	case method == "initialize" || method == "server/discover":
		info := cmp.Or(result.Get("serverInfo"), result.Get("_meta", "io.modelcontextprotocol/serverInfo"))
		if name := info.Get("name").Text(); name != "" && !j.mcpServer().named {
			j.edit().MCPServer = mcpServer{Name: clean(name, shortText), Version: acs.Quote(clean(info.Get("version").Text(), shortText))}
		}
	}
	if o != nil && j.g.config.Observe {
		j.find(o.code, "")
		return nil, err
	}
	return o, err
}

func (j *judgement) checkPinnedCall(ctx context.Context) (*objection, error) {
	server := j.mcpServer()
	launch, tool := j.launch(server), j.pin(server, store.ToolPin, j.step.Tool.Name, acs.Value{})
	pins, changes, err := j.compare(ctx, j.g.config.Store, append(launch, tool))
	if err != nil {
		return nil, err
	}
	// A call that goes ahead may need the transaction for its limits, so only
	// one that is stopped writes pins.
	if len(changes) > 0 && firstHeld(pins, launch...) != nil {
		if pins, err = j.sight(ctx, append(launch, tool)); err != nil {
			return nil, err
		}
	}
	if held := firstHeld(pins, append(launch, tool)...); held != nil {
		return new(heldBy(held)), nil
	}
	j.unlock()
	j.outcome.writes = slices.DeleteFunc(j.outcome.writes, func(w store.Write) bool { _, is := w.(store.Pin); return is })
	if _, listed := pins[tool.ID]; server.named && (!listed || j.Metadata.Get(serverMember, "listed").String() == "false") {
		return &toolUnlisted, nil
	}
	return nil, nil
}

// launch returns the pins that stand before all of a server's tools.
func (j *judgement) launch(server mcpServer) []store.Pin {
	command := j.pin(server, store.CommandPin, "", server.command)
	// A tool's definition is kept whole, or a mask could hide a change from its approver.
	command.Seen.Value = command.Seen.Value.Rewrite(secret.Mask)
	return []store.Pin{command, j.pin(server, store.VersionPin, "", server.Version)}
}

// pin returns what one step shows of a pin. The value is absent if it shows nothing.
func (j *judgement) pin(server mcpServer, kind store.PinKind, tool string, value acs.Value) store.Pin {
	return store.Pin{
		ID:     "pin_" + j.claimName("pin", j.principal(), server.Name, string(kind), tool)[:16],
		Holder: j.principal(), Server: clean(server.Name, shortText), Kind: kind, Tool: clean(tool, shortText),
		// The digest is keyed, so a server cannot search for two that start alike.
		Seen:   store.Definition{Digest: j.claimName("definition", value.String())[:16], Value: value},
		SeenAt: j.g.config.Now().UTC().Truncate(time.Microsecond),
	}
}

func pinLock(holder string) string { return "pins of " + holder }

// sight has what was seen written with the step's record, and returns the pins
// as they will then stand. It locks only if there is something to write.
func (j *judgement) sight(ctx context.Context, seen []store.Pin) (map[string]store.Pin, error) {
	pins, changes, err := j.compare(ctx, j.g.config.Store, seen)
	if err != nil || len(changes) == 0 {
		return pins, err
	}
	if j.tx, err = j.g.config.Store.Lock(ctx, pinLock(j.principal())); err != nil {
		return nil, err
	}
	pins, changes, err = j.compare(ctx, j.tx, seen)
	j.outcome.writes = append(j.outcome.writes, changes...)
	return pins, err
}

type pinReader interface {
	PinsByID(context.Context, ...string) (map[string]store.Pin, error)
}

// compare works out what becomes of the stored pins, given what was seen: first
// of the launch, then of tools. It changes nothing.
func (j *judgement) compare(ctx context.Context, from pinReader, seen []store.Pin) (pins map[string]store.Pin, changes []store.Write, err error) {
	ids := make([]string, len(seen))
	for i, s := range seen {
		ids[i] = s.ID
	}
	if pins, err = from.PinsByID(ctx, ids...); err != nil {
		return nil, nil, err
	}
	trusting := j.g.config.Pin != PinApproval
	for _, s := range seen {
		old, known := pins[s.ID]
		// A server that goes back to what is pinned does not clear its record.
		if !s.Seen.Value.IsZero() && s.Seen.Digest != old.Pinned.Digest && s.Seen.Digest != old.Seen.Digest {
			switch s.Pinned, s.Approver = old.Pinned, old.Approver; {
			case !known && trusting:
				s.State, s.Pinned = store.Pinned, s.Seen
			case s.Pinned.Digest == "":
				s.State = store.Unapproved
			default:
				s.State = store.Changed
			}
			pins[s.ID], changes = s, append(changes, s)
		}
		// A server that is no longer the same gets no first sight.
		trusting = trusting && (s.Kind == store.ToolPin || firstHeld(pins, s) == nil)
	}
	return pins, changes, nil
}

// firstHeld returns the first of some pins that awaits approval, or nil.
func firstHeld(pins map[string]store.Pin, among ...store.Pin) *store.Pin {
	for _, wanted := range among {
		if pin, known := pins[wanted.ID]; known && pin.State != store.Pinned {
			return &pin
		}
	}
	return nil
}

// heldBy explains a pin. The model reads that, so it has none of the server's text.
func heldBy(pin *store.Pin) objection {
	code, what, why := "server_", "The server's "+string(pin.Kind), "has not been approved"
	if pin.Kind == store.ToolPin {
		code, what = "tool_", "The tool's definition"
	}
	if pin.State == store.Changed {
		why = "has changed since it was pinned"
	}
	return objection{code + string(pin.State), fmt.Sprintf("%s %s. A person must review %s with `guardian pins list` and approve it.", what, why, pin.ID)}
}

// findEach notes one finding for each code, with the tools that it is about.
func (j *judgement) findEach(tools map[string][]string) {
	for _, code := range slices.Sorted(maps.Keys(tools)) {
		j.find(code, strings.Join(tools[code], ", "))
	}
}
