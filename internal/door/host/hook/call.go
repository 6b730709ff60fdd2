package hook

import (
	"cmp"
	"context"

	"github.com/google/uuid"

	"github.com/guardian/guardian/pkg/acs"
)

// call asks about a tool call, and returns the request_id that was decided.
func (x *exchange) call(ctx context.Context) (verdict, string, error) {
	e := x.event
	v, err := x.checkStarts(ctx)
	if err != nil || !v.allows() {
		return v, "", err
	}
	if e.callKey != "" && e.callID == "" {
		if id := x.dir.take(e.callNote("twin")); uuid.Validate(id) == nil {
			return allowed, id, nil
		}
	}

	request := acs.Message{Payload: e.input.ToolCall(e.tool), RequestID: e.requestID()}
	if seen := e.seeGit(ctx); seen != nil {
		request.Metadata = object{acs.MetadataGit: seen}
	}
	r, err := x.send(ctx, acs.ToolCallRequest, request)
	if err != nil {
		return verdict{}, "", err
	}
	v = e.judge(acs.ToolCallRequest, r, e.input)
	if v.decision == acs.Deny {
		return v, r.RequestID, nil
	}
	if err := x.dir.noteCall(e, v, r.RequestID); err != nil {
		x.dir.log(e, err)
	}
	if e.mayHideOutput {
		err = x.noteOpenCall(e.tool, r.RequestID, awaitedOutput)
	} else if v.decision == acs.Ask && e.host == ClaudeCode {
		err = x.noteOpenCall(e.tool, r.RequestID, awaitedEnd)
	}
	return v, r.RequestID, err
}

// callNote returns the name of a note that all events of one Cursor call can find.
func (e *event) callNote(purpose string) string { return e.id(purpose, e.turn, e.callKey) }

// noteCall leaves the notes by which later events recognise a call that may run.
// Without them a result cites the wrong request, or a call is decided twice.
// Neither lets anything through, so neither is worth blocking for.
func (dir stateDir) noteCall(e *event, v verdict, requestID string) (err error) {
	if e.callID == "" {
		if e.callKey != "" && e.kind == call {
			return dir.put(e.callNote("decided"), requestID)
		}
		return nil
	}
	if requestID != e.requestID() {
		err = dir.put(e.requestID(), requestID)
	}
	if e.callKey != "" && v.allows() {
		err = cmp.Or(dir.put(e.callNote("twin"), requestID), err)
	}
	return err
}

// citedCall returns the request_id of the call that a result belongs to.
func (dir stateDir) citedCall(e *event) string {
	return cmp.Or(dir.get(e.callNote("decided")), dir.get(e.requestID()), e.requestID())
}

// forgetCall removes the notes on a call whose result has been dealt with. The note of
// its request_id stays, since a host may announce a result twice.
func (dir stateDir) forgetCall(e *event) {
	dir.take(e.callNote("twin"))
	dir.take(e.callNote("decided"))
	if e.callID != "" {
		dir.openCalls(e.session).remove(e.requestID())
	}
}

func (x *exchange) result(ctx context.Context) (verdict, error) {
	e := x.event
	ended := callResult{Tool: e.tool, RequestID: x.dir.citedCall(e), Status: e.status}
	sent, r, err := x.sendResult(ctx, ended, e.output)
	if err != nil {
		return verdict{}, err
	}
	x.dir.forgetCall(e)
	v := e.judge(acs.ToolCallResult, r, sent)
	if !e.hasAnswers || v.decision == acs.Deny {
		return v, nil
	}

	// The answers are the user's word, as far as the model is shown them.
	said := claudeAnswers(cmp.Or(v.value.View, e.output.View))
	if said == "" {
		return v, nil
	}
	onAnswers, err := x.step(ctx, acs.UserMessage, message(said))
	if err != nil || !onAnswers.allows() {
		return onAnswers, err
	}
	return v, nil
}

// fileRead asks about reading a file, and then about its content.
func (x *exchange) fileRead(ctx context.Context) (verdict, error) {
	e := x.event
	v, requestID, err := x.call(ctx)
	if err != nil || !v.allows() {
		return v, err
	}
	ended := callResult{Tool: e.tool, RequestID: requestID, Status: e.status}
	sent, r, err := x.sendResult(ctx, ended, e.output)
	if err != nil {
		ended.Status = "blocked"
		return verdict{}, cmp.Or(x.dir.backlog(e.session).add(report{Result: ended}), err)
	}
	return e.judge(acs.ToolCallResult, r, sent), nil
}
