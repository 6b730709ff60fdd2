package hook

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"io"
	"iter"
	"os"
	"slices"

	"github.com/google/uuid"

	"github.com/guardian/guardian/pkg/acs"
)

// An openCall is a call that was let through, and whose output the host may give
// the model without showing it to any hook. The hook looks for that output in the
// transcript. It is too late to change it, but not to learn what it says.
type openCall struct {
	Tool      string `json:"tool"`
	RequestID string `json:"request_id"`
	// HostID, Turn and Subagent are the host's ids.
	HostID   string `json:"host_id"`
	Turn     string `json:"turn"`
	Subagent string `json:"subagent"`

	Awaits awaited `json:"awaits"`

	// The transcript holds no unreported output of the call before Offset.
	Transcript transcript `json:"transcript"`
	Offset     int64      `json:"offset"`

	// Process is how the transcript refers to a command that is still running.
	Process string `json:"process,omitzero"`
	// Status is the call's exit_status, once the transcript shows that it has ended.
	Status string `json:"-"`
}

// awaited is what the hook looks for in the transcript.
type awaited string

const (
	// awaitedOutput is the output of a call that has run. If it cannot be found, it is unread.
	awaitedOutput awaited = "output"
	// awaitedEnd is whether a call that the user was asked about has run.
	awaitedEnd awaited = "end"
	// awaitedFiles are those that a prompt attaches, if any. The host reads them unasked.
	awaitedFiles awaited = "files"
)

// openCalls returns those of a session, which is given by the host's id.
func (dir stateDir) openCalls(session string) noteSet[openCall] {
	return noteSet[openCall]{dir, derivedID(session, "open")}
}

// noteOpenCall remembers the event's call until its output is accounted for.
func (x *exchange) noteOpenCall(tool, requestID string, awaits awaited) error {
	e := x.event
	return x.dir.openCalls(e.session).put(cmp.Or(e.requestID(), uuid.NewString()), openCall{
		Tool: tool, RequestID: requestID, Awaits: awaits,
		HostID: e.callID, Turn: e.turn, Subagent: e.subagent,
		Transcript: e.transcript, Offset: e.transcript.size(),
	})
}

// reportOpenCalls sends what the transcript shows of the session's open calls. A call
// of which it shows nothing, when the model must have read its output, leaves the
// session with unread text.
func (x *exchange) reportOpenCalls(ctx context.Context) error {
	e := x.event
	open := x.dir.openCalls(e.session)
	calls, err := open.list()
	if err != nil {
		return err
	}
	for name, c := range calls {
		outputs := e.host.shown(&c)
		for _, output := range outputs {
			if err := x.reportLate(ctx, c, output); err != nil {
				return err
			}
		}
		switch {
		case c.Status != "":
			open.remove(name)
		case outputs != nil:
			err = open.put(name, c)
		case c.Awaits != awaitedOutput && e.endsTurnOf(c):
			open.remove(name) // the user declined it, or attached nothing more
		case c.Awaits == awaitedOutput && c.Process == "" && e.host.overdue(e, c):
			err = x.dir.backlog(e.session).add(report{Unread: true})
			if err == nil {
				open.remove(name)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// endsTurnOf reports whether the turn in which a call was made is over. One that
// the user interrupts has no stop, so the next prompt ends it.
func (e *event) endsTurnOf(c openCall) bool {
	ends := e.kind == stop || e.kind == subagentStop || e.kind == prompt
	return ends && e.subagent == c.Subagent || e.kind == sessionEnd
}

// reportLate sends output that the model has already read, so no verdict can apply.
func (x *exchange) reportLate(ctx context.Context, c openCall, output acs.Document) error {
	// ACS has no status for a call that is still running.
	ended := callResult{Tool: c.Tool, RequestID: c.RequestID, Status: cmp.Or(c.Status, "success")}
	_, _, err := x.sendResult(ctx, ended, output)
	if isInvalid(err) {
		return x.dir.backlog(x.event.session).add(report{Unread: true})
	}
	return err
}

// A transcript is the path of the file in which a host keeps a conversation, as
// lines of JSON. The host may write it late or not at all, so what the hook does
// not find there it must count as unread.
type transcript string

// size returns the offset at which the host will write its next row.
func (t transcript) size() int64 {
	info, err := os.Stat(string(t))
	if err != nil {
		return 0
	}
	return info.Size()
}

// rows yields the rows from an offset on that contain one of the words, each
// with the offset of its end.
func (t transcript) rows(offset int64, words ...string) iter.Seq2[acs.Document, int64] {
	return func(yield func(acs.Document, int64) bool) {
		length := t.size() - offset
		if length <= 0 {
			return
		}
		file, err := os.Open(string(t))
		if err != nil {
			return
		}
		defer file.Close()
		lines := bufio.NewReader(io.NewSectionReader(file, offset, length))
		for err == nil {
			var line []byte
			line, err = lines.ReadBytes('\n')
			offset += int64(len(line))
			holds := func(word string) bool { return bytes.Contains(line, []byte(word)) }
			if !slices.ContainsFunc(words, holds) {
				continue
			}
			row, parseErr := acs.ReadDocument(line)
			if parseErr == nil && !yield(row, offset) {
				return
			}
		}
	}
}
