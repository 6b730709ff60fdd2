package guardian

import (
	"context"
	"slices"
	"strings"

	"github.com/guardian/guardian/pkg/acs"
)

// Content that an agent may have read, and Guardian has not, counts as untrusted.
// The client may say so, or Guardian may know that it lost a step: see [loss].

const (
	// unreadForGood stands in [traits.Unread] for content that cannot be sent again.
	unreadForGood = ""
	// maxUnread is how many lost steps a session can make up for by sending them again.
	maxUnread = 32
	// maxInherited is how many sessions a step may name in [acs.MetadataInherits].
	maxInherited = 16
)

// isTainted reports whether the session has, or may have, read untrusted content.
func (t *traits) isTainted() bool { return t.Tainted || len(t.Unread) > 0 }

// addUnread notes content that Guardian has not read, and reports whether that is news.
func (t *traits) addUnread(name string) bool {
	if len(t.Unread) >= maxUnread {
		name = unreadForGood
	}
	if slices.Contains(t.Unread, name) {
		return false
	}
	t.Unread = append(slices.Clip(t.Unread), name)
	return true
}

// readClientNotes takes the client's word for what the agent has seen beside its steps.
func (j *judgement) readClientNotes(ctx context.Context) (*objection, error) {
	switch said := j.Metadata.Get(acs.MetadataUnread); {
	case said.IsZero() || said.Kind() == acs.Null || said.Text() == acs.UnreadWithheld:
	case said.Text() == acs.UnreadMedia:
		j.outcome.receipt.Taints = true
	default:
		j.find("content_unread", "the client says so")
		j.edit().addUnread(unreadForGood)
		j.outcome.receipt.Taints = true
	}
	for i, id := range j.Metadata.Get(acs.MetadataInherits).Elements() {
		if i == maxInherited {
			j.edit().addUnread(unreadForGood)
			break
		}
		other, err := j.peek(ctx, clip(id.Text(), longText))
		if err != nil {
			return nil, err
		}
		if other.exists() && j.key.Continues(other.Terms.KeyID) {
			j.absorb(other)
		} else {
			j.find("content_unread", "the session that this one continues is not known")
			j.edit().addUnread(unreadForGood)
		}
	}
	return nil, nil
}

// unreadName is the entry of [traits.Unread] for a lost step. Either part may be unknown.
func unreadName(callID, content string) string {
	if callID == "" && content == "" {
		return unreadForGood
	}
	return callID + " " + content
}

// hasLostResult reports whether a result of the call has been lost.
func (t *traits) hasLostResult(callID string) bool {
	return slices.ContainsFunc(t.Unread, func(name string) bool { return strings.HasPrefix(name, callID+" ") })
}

// makeUpForLoss lifts the mark of a lost step if this brings the same content, or says
// that the model never saw it. Any other step comes after the agent may have read it,
// so the session is then tainted.
func (j *judgement) makeUpForLoss(context.Context) (*objection, error) {
	if len(j.traits.Unread) == 0 {
		return nil, nil
	}
	callID, content := j.outcome.receipt.CallID, j.g.contentName(j.Request)
	withheld := callID != "" && j.Metadata.Get(acs.MetadataUnread).Text() == acs.UnreadWithheld
	left := slices.DeleteFunc(slices.Clone(j.traits.Unread), func(name string) bool {
		return strings.HasSuffix(name, " "+content) || withheld && strings.HasPrefix(name, callID+" ")
	})
	if len(left) < len(j.traits.Unread) {
		j.edit().Unread = left
	} else if !j.traits.Tainted {
		j.edit().Tainted = true
	}
	return nil, nil
}

// hearLostStops has a parent know all that the subagents whose stop was lost have
// read. That hook cannot be denied, so the parent has gone on with their report.
func (j *judgement) hearLostStops(ctx context.Context) (*objection, error) {
	for _, id := range j.traits.LostStops {
		child, err := j.peek(ctx, id)
		if err != nil {
			return nil, err
		}
		j.find("subagent_stop_missed", id)
		if j.isParentOf(child) {
			j.absorb(child)
		} else {
			j.edit().addUnread(unreadForGood) // it had no session, so only its report was new
		}
		j.edit().LostStops = nil
	}
	return nil, nil
}
