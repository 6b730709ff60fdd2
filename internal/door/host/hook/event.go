package hook

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/guardian/guardian/internal/text/bom"
	"github.com/guardian/guardian/internal/text/rawjson"
	"github.com/guardian/guardian/pkg/acs"
)

const maxEvent = 64 << 20

// A Kind is what an event means, whatever its host calls it.
type Kind int

const (
	unknown Kind = iota
	ignored
	sessionStart
	prompt
	call
	skillCommand // a call that a skill's text makes; it cannot be changed, and has no result
	fileRead     // a call and its result at once
	result
	failedResult
	batchEnd // all results are in, and the model is about to read them
	subagentStart
	subagentStop
	compaction
	stop
	sessionEnd
	folderAdded
)

// Gates reports whether blocking an event holds something back. At the others
// it does nothing, or tells the agent to keep working.
func (k Kind) Gates() bool {
	return slices.Contains([]Kind{prompt, call, skillCommand, fileRead, result, batchEnd, compaction}, k)
}

// Stops reports whether blocking an event tells the agent to keep working.
func (k Kind) Stops() bool { return k == stop || k == subagentStop }

// Last reports whether the event comes as the host exits, which it will not put off for long.
func (k Kind) Last() bool { return k == sessionEnd }

// ignoring adds the events of a space-separated list to others, as ignored.
func ignoring(names string, others map[string]Kind) map[string]Kind {
	for name := range strings.FieldsSeq(names) {
		others[name] = ignored
	}
	return others
}

// An event is one call of the hook.
type event struct {
	host *Host
	name string
	kind Kind
	doc  acs.Document
	raw  acs.Value // the view of doc

	transcript transcript

	session, turn, subagent, cwd string // the first three are the host's ids
	text                         string // what the user or the agent said

	tool, callID  string
	input, output acs.Document
	status        string // a result's exit_status
	// callKey identifies a call that the host may announce twice, the second time with no id.
	callKey string

	// roots are the folders of the workspace, if the event is a call.
	roots []string
	// replayed is [Setup.Replayed].
	replayed bool

	// fromAgent is true if a prompt was written by an agent, not by the user.
	fromAgent bool
	// mayAttach is true if a prompt may name files, which the host reads without a call.
	mayAttach bool
	// hasAnswers is true if the output holds what a person has answered.
	hasAnswers bool

	// canAsk and canRedact are true if the host can ask the user, or replace the output.
	canAsk, canRedact bool
	// shownAnyway is true if the model reads the output whatever the hook says.
	shownAnyway bool
	// mayHideOutput is true if the host may show no hook the output of this call.
	mayHideOutput bool
	// blocksLater is true if a denial can take effect only at the next batchEnd.
	blocksLater bool

	// commands is [Setup.Commands].
	commands func(requestID string) Commands
}

func (e *event) field(name string) string { return e.raw.Get(name).Text() }

// id returns a UUID that is the same in every process of the event's session.
func (e *event) id(parts ...string) string { return derivedID(e.session, parts...) }

func derivedID(session string, parts ...string) string {
	return uuid.NewSHA1(uuid.NameSpaceURL, fmt.Appendf(nil, "guardian:hook:%+q%+q", session, parts)).String()
}

// requestID returns the request_id under which a call is first sent, which the
// process that reports its result can work out too. It is "" if the host gave no id.
func (e *event) requestID() string {
	if e.callID == "" {
		return ""
	}
	return e.id("call", e.callID)
}

func (e *event) isResult() bool { return e.kind == result || e.kind == failedResult }

func (e *event) isCall() bool { return e.kind == call || e.kind == skillCommand }

// readEvent returns as much of an event as it can, even with an error.
func (h *Host) readEvent(stdin io.Reader) (*event, error) {
	data, err := io.ReadAll(io.LimitReader(stdin, maxEvent+1))
	e := &event{host: h}
	if len(data) > maxEvent {
		// Its start is enough to tell how to block it. But a host that cannot
		// write the rest takes that for a failure, and does not read the answer.
		_, _ = io.Copy(io.Discard, stdin)
		data, err = data[:1<<20], fmt.Errorf("it is larger than %d MiB", maxEvent>>20)
	}
	data = bom.Trim(data)
	if err == nil {
		e.doc, err = acs.ReadDocument(data)
	}
	if err != nil {
		e.doc = salvage(data).Document()
	}
	e.raw = e.doc.View
	e.transcript = transcript(e.field("transcript_path"))
	e.name = e.field("hook_event_name")
	e.kind = cmp.Or(h.Events[e.name], h.otherEvents[e.name])
	e.session, e.subagent, e.cwd = e.field("session_id"), e.field("agent_id"), e.field("cwd")
	e.tool, e.callID, e.input = e.field("tool_name"), e.field("tool_use_id"), e.doc.Get("tool_input")
	e.output, e.status = e.doc.Get("tool_response"), "success"
	e.text = cmp.Or(e.field("prompt"), e.field("last_assistant_message"))
	e.fromAgent = e.subagent != ""
	h.read(e)

	switch {
	case e.kind == batchEnd && e.session != "":
		return e, nil // it repeats results that have been judged, and may be as large as all of them
	case err != nil || e.kind == ignored:
		return e, err
	case e.kind == unknown:
		return e, fmt.Errorf("%s has no hook_event_name %.40q that this version knows", h.Name, e.name)
	case e.session == "":
		return e, errors.New("it names no session")
	case e.tool == "" && (e.isCall() || e.isResult()):
		return e, errors.New("it names no tool")
	case e.isCall() && e.input.View.IsZero():
		return e, errors.New("it has no tool_input")
	case e.kind == fileRead && e.output.View.Kind() != acs.String:
		return e, errors.New("it has no content")
	case e.kind == prompt && e.raw.Get("prompt").Kind() != acs.String:
		return e, errors.New("it has no prompt")
	}
	return e, nil
}

// salvaged lists the members that [salvage] keeps.
var salvaged = []string{
	"hook_event_name", "session_id", "conversation_id", "agent_id", "tool_name", "tool_use_id",
}

// salvage returns the members that say how to block an event which cannot be
// read whole. It looks at the top level only: the agent writes what lies below.
func salvage(data []byte) (v acs.Value) {
	for name, text := range rawjson.Children(data) {
		if slices.Contains(salvaged, name) {
			member, _ := acs.Parse(text) // absent if it is bad too
			v = v.With(name, member)
		}
	}
	return v
}

// decodeNested returns the object or array that a string holds as JSON, or else d.
func decodeNested(d acs.Document) acs.Document {
	inner, err := acs.ReadDocument([]byte(d.View.Text()))
	if err == nil && (inner.View.Kind() == acs.Object || inner.View.Kind() == acs.Array) {
		return inner
	}
	return d
}
