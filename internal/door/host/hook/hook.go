// Package hook puts a coding agent under a Guardian. It turns one event of the
// agent's host into ACS steps, and their decisions into that host's answer.
//
// Hosts let an action through when a hook fails. So nothing here fails: each
// fault becomes the answer that blocks.
package hook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/pkg/acs"
)

// Deadline is how long a hook takes at most. A host must wait longer.
const Deadline = 8 * time.Second

// lastDeadline takes its place for the event that comes as the host exits.
const lastDeadline = 2500 * time.Millisecond

// A Host is a program that runs an agent and calls hooks.
type Host struct {
	Name string // in commands, and as metadata.platform

	// Events are those that the hook should be installed for.
	Events map[string]Kind
	// otherEvents are understood too, if someone has installed the hook for them.
	otherEvents map[string]Kind

	// read fills in the fields of an event that this host spells in its own way.
	read func(*event)
	// answer returns what the host is to be told, or nil for nothing.
	answer func(*event, verdict) object

	// opened returns the folders of the project, if the host names them.
	opened func(*event) []string
	// ownFolders returns those in which the host has its agent keep plans and notes.
	ownFolders func(e *event, home string) []string

	// prepare keeps the notes that an event calls for whether or not the Guardian is up.
	prepare func(stateDir, *event) error
	// shown returns the outputs of an open call that are new in its transcript, and
	// moves the call past them.
	shown func(*openCall) []acs.Document
	// overdue reports whether the model has read an open call's output by this event.
	overdue func(*event, openCall) bool
}

// Hosts lists them all.
var Hosts = []*Host{ClaudeCode, Codex, Cursor}

type object = map[string]any

// A verdict is the outcome of an event, before it is put in the host's format.
type verdict struct {
	decision acs.Decision // never defer
	reason   string
	// With modify, value is the new input or output, and judged is the one that was sent.
	value, judged acs.Document
}

func (v verdict) allows() bool { return v.decision == acs.Allow }

var allowed = verdict{decision: acs.Allow}

func denied(reason string) verdict { return verdict{decision: acs.Deny, reason: reason} }

// An Answer is how the hook's process ends.
type Answer struct {
	Stdout, Stderr string
	Code           int
}

// ExitBlock is the exit code that blocks in every host.
const ExitBlock = 2

// A Setup is what a hook needs from its surroundings.
type Setup struct {
	// Client reaches the Guardian. Its error is shown to the user and the agent.
	Client func() (*acs.Client, error)
	// Dir is the folder for the log and the notes. It is made when it is needed.
	Dir string
	// Commands returns the commands that work on the stop of a request. It may be nil.
	Commands func(ctx context.Context, requestID string) Commands
	// Replayed is true if the event comes from an old transcript. The hook must then run
	// no program, and look neither at its environment nor at a file that the event names.
	Replayed bool
}

// Run answers the event in stdin, by the earlier of [Deadline] and the end of ctx.
func (h *Host) Run(ctx context.Context, stdin io.Reader, setup Setup) Answer {
	ctx, cancel := context.WithTimeout(ctx, Deadline)
	defer cancel()
	dir := stateDir(setup.Dir)

	e, err := runGuarded(ctx, func() (*event, error) { return h.readEvent(stdin) })
	e = cmp.Or(e, &event{host: h})
	e.replayed = setup.Replayed
	if e.kind.Last() {
		ctx, cancel = context.WithTimeout(ctx, lastDeadline)
		defer cancel()
	}
	v := allowed
	switch {
	case err != nil:
		err = localError{fmt.Errorf("the host's event cannot be read: %w", err)}
	case e.kind == batchEnd:
		if reason := dir.take(e.id("held", e.subagent)); reason != "" {
			v = denied(reason)
		}
	case e.kind == folderAdded:
		if e.field("source") == "slash_command" { // only the user can type /add-dir
			err = dir.addedFolders(e).add(e.field("directory"))
		}
	case e.kind != ignored:
		v, err = runGuarded(ctx, func() (verdict, error) { return h.decide(ctx, e, setup) })
	}
	if err != nil {
		dir.log(e, err)
		v = failure(err, dir)
	}
	if err := dir.leaveNotes(e, v, err == nil); err != nil {
		dir.log(e, err)
		if v.allows() {
			v = failure(err, dir)
		}
	}

	var answer Answer
	if e.kind == unknown {
		answer = Answer{Stderr: v.reason + "\n", Code: ExitBlock}
	}
	if said := h.answer(e, v); said != nil {
		text, err := json.Marshal(said, answerFormat)
		if err != nil {
			return Answer{Stderr: failure(err, dir).reason + "\n", Code: ExitBlock}
		}
		answer.Stdout = string(text) + "\n"
	}
	return answer
}

// decide gets the Guardian's verdict on an event.
func (h *Host) decide(ctx context.Context, e *event, setup Setup) (verdict, error) {
	dir := stateDir(setup.Dir)
	if e.isCall() {
		// What becomes of a call may need a note, and by then it is too late to stop it.
		if err := dir.checkWritable(); err != nil {
			return verdict{}, err
		}
	}
	if err := h.prepare(dir, e); err != nil {
		return verdict{}, err
	}
	roots, err := dir.roots(e)
	if err != nil {
		return verdict{}, err
	}
	e.roots = roots
	client, err := setup.Client()
	if err != nil {
		return verdict{}, localError{err}
	}
	if setup.Commands != nil {
		e.commands = func(requestID string) Commands { return setup.Commands(ctx, requestID) }
	}
	return newExchange(e, client, dir).decide(ctx)
}

// answerFormat sorts the members of objects, and leaves numbers as they were written.
var answerFormat = json.JoinOptions(
	json.Deterministic(true), jsontext.ReorderRawObjects(true), jsontext.AllowInvalidUTF8(true))

// leaveNotes saves what later events need to know: a step that got no decision, or an
// objection that the host cannot act on yet.
func (dir stateDir) leaveNotes(e *event, v verdict, decided bool) (err error) {
	switch {
	case e.session == "":
		return nil
	case decided:
	case e.isResult():
		err = dir.noteLostResult(e)
	case e.name == "" && e.tool != "":
		err = dir.backlog(e.session).add(report{Unread: true}) // it may have been a result
	case e.kind == sessionStart || e.kind == subagentStart:
		subagent, about := e.starts()
		err = dir.put(e.id("undecided", subagent), about)
	}
	if e.blocksLater && !v.allows() {
		err = cmp.Or(dir.put(e.id("held", e.subagent), v.reason), err)
	}
	if e.host == Cursor {
		err = cmp.Or(dir.trackCursorSubagents(e, v), err)
	}
	return err
}

// runGuarded returns what f does, unless f panics or ctx ends first.
func runGuarded[T any](ctx context.Context, f func() (T, error)) (none T, _ error) {
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		var o outcome
		defer func() {
			if p := recover(); p != nil {
				o.err = fmt.Errorf("panic: %v", p)
			}
			done <- o
		}()
		o.value, o.err = f()
	}()
	select {
	case o := <-done:
		return o.value, o.err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// A localError arose on this machine. Any other may repeat what someone on the
// path to the Guardian wrote, so its text goes to the log and not to the model.
type localError struct{ error }

// notRecorded is the reasoning with which a Guardian has turned away a step that it
// could not record. It was signed, so the model may read it.
type notRecorded string

func (n notRecorded) Error() string { return "not recorded: " + string(n) }

// failure returns the denial for an event that got no decision, with the cause and a remedy.
func failure(err error, dir stateDir) verdict {
	if reasoning, ok := errors.AsType[notRecorded](err); ok {
		return denied(strings.TrimSpace("Guardian gave no decision that it could record. " + string(reasoning)))
	}
	local, isLocal := errors.AsType[localError](err)
	_, isUnreachable := errors.AsType[*net.OpError](err)
	refusal, isRefused := errors.AsType[*acs.Error](err)
	cause, remedy := "its answer could not be trusted", "run `guardian doctor`"
	switch {
	case isLocal:
		cause = local.Error()
	case errors.Is(err, context.DeadlineExceeded):
		cause = "it did not answer in time"
	case isUnreachable:
		cause, remedy = "it cannot be reached", "start it with `guardian serve`, or "+remedy+","
	case isRefused && refusal.Code == acs.CodeSignatureInvalid:
		cause = "it does not accept the hook's key"
	case acs.IsTooLarge(err):
		cause, remedy = "the step is too large for it", "raise its max-request-bytes"
	case isRefused && (refusal.Data.Reason == "overloaded" || refusal.Data.Reason == "not_recorded"):
		cause, remedy = "it is overloaded, or cannot use its store", "read its log"
	case isRefused:
		cause = fmt.Sprintf("it refused the request with the code %d", refusal.Code)
	}
	const format = "Guardian gave no decision: %s. The user can %s in another terminal. Details are in %s."
	return denied(fmt.Sprintf(format, cause, remedy, dir.logFile()))
}
