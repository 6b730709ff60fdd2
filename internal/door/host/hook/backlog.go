package hook

import (
	"context"
	"errors"
	"slices"

	"github.com/guardian/guardian/pkg/acs"
)

// maxParents is how many sessions one step may inherit from.
const maxParents = 16

// A report is something that the Guardian has yet to be told about a session.
// It says one thing, and waits in the backlog until a step that carries it is recorded.
type report struct {
	// Result is the end of a call, which is sent without any output.
	Result callResult `json:"result,omitzero"`
	// Unread is true if the model has read text that the Guardian has not.
	Unread bool `json:"unread,omitzero"`
	// Inherits lists, by the host's ids, the sessions whose context this one has.
	Inherits []string `json:"inherits,omitzero"`
	// Fork is true if the session has such a parent, which its transcript will name.
	Fork bool `json:"fork,omitzero"`
}

// A callResult says which call has ended, and how.
type callResult struct {
	Tool      string `json:"tool"`
	RequestID string `json:"request_id"`
	Status    string `json:"status"`
}

// backlog returns the reports that wait for a session, which is given by the host's id.
func (dir stateDir) backlog(session string) noteSet[report] {
	return noteSet[report]{dir, backlogPrefix + derivedID(session, "backlog")}
}

// noteLostResult leaves a report of a result that got no decision. The Guardian
// then closes the call, and taints the session only if the model saw the output.
func (dir stateDir) noteLostResult(e *event) error {
	backlog, unread := dir.backlog(e.session), e.shownAnyway
	if c, ok := dir.openCalls(e.session).get(e.requestID()); ok {
		unread = unread || len(e.host.shown(&c)) > 0
	}
	var err error
	if unread {
		err = backlog.add(report{Unread: true})
	}
	if err == nil && e.tool != "" {
		ended := callResult{Tool: e.tool, RequestID: dir.citedCall(e), Status: e.status}
		err = backlog.add(report{Result: ended})
	}
	if err == nil {
		dir.forgetCall(e)
	}
	return err
}

// sendBacklog sends the results in the session's backlog, and has the event's steps
// carry the rest of it. It comes before those steps, since the Guardian takes an
// asked call that has no result at the end of its turn for declined.
func (x *exchange) sendBacklog(ctx context.Context) error {
	backlog := x.dir.backlog(x.event.session)
	reports, err := backlog.list()
	if err != nil {
		return err
	}
	var all report
	for name, r := range reports {
		if r.Fork {
			r.Inherits = x.event.forkedFrom()
			if r.Inherits == nil && !x.event.isCall() {
				continue // the host may not have written the transcript yet
			}
			r.Unread = r.Inherits == nil
		}
		all.merge(r)
		if r.Result == (callResult{}) {
			x.attached = append(x.attached, name)
		}
	}
	if err := x.attach(all); err != nil {
		return err
	}

	for name, r := range reports {
		if r.Result == (callResult{}) {
			continue
		}
		_, _, err := x.sendResult(ctx, r.Result, acs.Document{Unread: acs.UnreadWithheld})
		if err != nil && !isInvalid(err) {
			return err
		}
		backlog.remove(name)
	}
	return nil
}

func (r *report) merge(other report) {
	r.Unread = r.Unread || other.Unread
	r.Inherits = slices.Compact(slices.Sorted(slices.Values(append(r.Inherits, other.Inherits...))))
}

// attach puts a report in the metadata of the event's steps. What the Guardian has
// yet to be told of a parent holds for this session too.
func (x *exchange) attach(r report) error {
	for _, parent := range slices.Clone(r.Inherits) {
		reports, err := x.dir.backlog(parent).list()
		if err != nil {
			return err
		}
		for _, theirs := range reports {
			r.merge(theirs)
		}
	}
	var parents []string
	for _, parent := range r.Inherits {
		if parent != x.event.session {
			parents = append(parents, x.event.host.sessionID(parent))
		}
	}
	if parents != nil {
		x.metadata[acs.MetadataInherits] = parents[:min(len(parents), maxParents)]
	}
	if r.Unread || len(parents) > maxParents {
		x.metadata[acs.MetadataUnread] = acs.UnreadText
	}
	return nil
}

// isInvalid reports whether the Guardian would refuse a step however often it came.
func isInvalid(err error) bool {
	refusal, ok := errors.AsType[*acs.Error](err)
	return ok && refusal.Code == acs.CodeInvalidParams || acs.IsTooLarge(err)
}
