package hook

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"github.com/guardian/guardian/pkg/acs"
)

const maxEvent = 16 << 20

// A Kind is what an event means, whatever its host calls it.
type Kind int

const (
	unknown Kind = iota
	ignored
	sessionStart
	prompt
	call
	fileRead // a call and its result at once
	result
	failedResult
	batchEnd // all results are in, and the model is about to read them
	subagentStart
	subagentStop
	compaction
	stop
	sessionEnd
)

// Gates reports whether blocking an event holds something back. At the others
// it does nothing, or tells the agent to keep working.
func (k Kind) Gates() bool {
	return k == prompt || k == call || k == fileRead || k == result || k == batchEnd || k == compaction
}

// Stops reports whether blocking an event tells the agent to keep working.
func (k Kind) Stops() bool { return k == stop || k == subagentStop }

// Last reports whether the event comes as the host exits, which it will not put off for long.
func (k Kind) Last() bool { return k == sessionEnd }

func ignoring(names string, others map[string]Kind) map[string]Kind {
	for name := range strings.FieldsSeq(names) {
		others[name] = ignored
	}
	return others
}

// An event is one call of the hook.
type event struct {
	name string
	kind Kind
	raw  acs.Value
	// mended says that raw is not exactly what the host has, since ACS could not carry that.
	mended bool

	session, turn, subagent, cwd string // the first three are the host's ids
	text                         string // what the user or the agent said

	tool, callID  string
	input, output acs.Value
	status        string // a result's exit_status
	// twin names a call that the host may announce twice, the second time with no id.
	twin string

	// relayed says that a prompt was written by an agent, not by the user.
	relayed bool

	canAsk, canRedact bool
	// heldOver says that an objection can take effect only at the next batchEnd.
	heldOver bool
}

func (e *event) field(name string) string { return e.raw.Get(name).Text() }

// id returns a UUID that is the same in every process of the event's session.
func (e *event) id(parts ...string) string {
	return uuid.NewSHA1(uuid.NameSpaceURL, fmt.Appendf(nil, "guardian:hook:%+q%+q", e.session, parts)).String()
}

// readEvent returns as much of an event as it can, even with an error.
func (h *Host) readEvent(stdin io.Reader) (*event, error) {
	data, err := io.ReadAll(io.LimitReader(stdin, maxEvent+1))
	e := new(event)
	if len(data) > maxEvent {
		// Its start is enough to tell how to block it. But a host that cannot
		// write the rest takes that for a failure, and does not read the answer.
		_, _ = io.Copy(io.Discard, stdin)
		data, err = data[:maxEvent/16], fmt.Errorf("it is larger than %d MiB", maxEvent>>20)
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if err == nil {
		e.raw, e.mended, err = parse(data)
	}
	if err != nil {
		e.raw = salvage(data)
	}
	e.name = e.field("hook_event_name")
	e.kind = cmp.Or(h.Events[e.name], h.others[e.name])
	e.session, e.subagent, e.cwd = e.field("session_id"), e.field("agent_id"), e.field("cwd")
	e.tool, e.callID, e.input = e.field("tool_name"), e.field("tool_use_id"), e.raw.Get("tool_input")
	e.output, e.status = e.raw.Get("tool_response"), "success"
	e.text = cmp.Or(e.field("prompt"), e.field("last_assistant_message"))
	e.relayed = e.subagent != ""
	h.read(e)

	switch {
	case err != nil || e.kind == ignored:
		return e, err
	case e.kind == unknown:
		return e, fmt.Errorf("%s has no hook_event_name %.40q that this version knows", h.Name, e.name)
	case e.session == "":
		return e, errors.New("it names no session")
	case e.tool == "" && (e.kind == call || e.kind == result || e.kind == failedResult):
		return e, errors.New("it names no tool")
	case e.kind == call && e.input.IsZero():
		return e, errors.New("it has no tool_input")
	case e.kind == fileRead && e.output.Kind() != acs.String:
		return e, errors.New("it has no content")
	case e.kind == prompt && e.raw.Get("prompt").Kind() != acs.String:
		return e, errors.New("it has no prompt")
	}
	return e, nil
}

// parse reads JSON, and mends what hosts send but ACS refuses: half a surrogate
// pair, left where a text was cut, and numbers that no double holds.
func parse(data []byte) (v acs.Value, mended bool, err error) {
	if v, err = acs.Parse(data); err == nil {
		return v, false, nil
	}
	var out bytes.Buffer
	in := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowInvalidUTF8(true))
	for encoder := jsontext.NewEncoder(&out); ; {
		token, problem := in.ReadToken()
		if errors.Is(problem, io.EOF) {
			v, err = acs.Parse(out.Bytes())
			return v, true, err
		} else if problem != nil {
			return v, false, err
		}
		if token.Kind() == '"' {
			token = jsontext.String(strings.ToValidUTF8(token.String(), "\ufffd"))
		} else if token.Kind() == '0' {
			if _, refused := acs.Parse([]byte(token.String())); refused != nil {
				token = jsontext.String(token.String())
			}
		}
		if encoder.WriteToken(token) != nil {
			return v, false, err
		}
	}
}

// salvage returns the members that say how to block an event which cannot be
// read whole. It looks at the top level only: the agent writes what lies below.
func salvage(data []byte) (v acs.Value) {
	in := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if open, err := in.ReadToken(); err != nil || open.Kind() != '{' {
		return v
	}
	for {
		token, err := in.ReadToken()
		if err != nil || token.Kind() != '"' {
			return v
		}
		name := token.String()
		text, err := in.ReadValue()
		if err != nil {
			return v
		}
		if slices.Contains([]string{"hook_event_name", "tool_name", "session_id", "agent_id"}, name) {
			member, _ := acs.Parse(text) // absent if it is bad too
			v = v.With(name, member)
		}
	}
}

// unstring returns the object or array that a string holds as JSON, or else v.
func unstring(v acs.Value) acs.Value {
	if inner, _, err := parse([]byte(v.Text())); err == nil && (inner.Kind() == acs.Object || inner.Kind() == acs.Array) {
		return inner
	}
	return v
}

// asText returns the content of a string, and anything else as JSON.
func asText(v acs.Value) string {
	if v.Kind() == acs.String {
		return v.Text()
	}
	return v.String()
}
