package taint

import (
	"context"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/decide/step"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/redact/digest"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// Content that an agent may have read, and Guardian has not, counts as untrusted.
// The client may say so, or Guardian may know that it lost a step. An entry of
// [Flags.Unread] is the id of the call and the name of the content, with a space between.

const (
	// unreadForGood is the entry for content that cannot be sent again.
	unreadForGood = ""
	// MaxUnread is how many lost steps a session can make up for by sending them again.
	MaxUnread = 32
	// maxInherited is how many sessions a step may name in [acs.MetadataInherits].
	maxInherited = 16
)

// addUnread notes content that Guardian has not read, and reports whether that is news.
func (f *Flags) addUnread(name string) bool {
	if len(f.Unread) >= MaxUnread {
		name = unreadForGood
	}
	if slices.Contains(f.Unread, name) {
		return false
	}
	f.Unread = append(slices.Clip(f.Unread), name)
	return true
}

// AddLost notes a lost step, and reports whether that is news. Either name may be unknown.
func (f *Flags) AddLost(callID, contentName string) bool {
	if callID == "" && contentName == "" {
		return f.addUnread(unreadForGood)
	}
	return f.addUnread(callID + " " + contentName)
}

// HasLostResult reports whether a result of the call has been lost.
func (f *Flags) HasLostResult(callID string) bool {
	return slices.ContainsFunc(f.Unread, func(name string) bool { return strings.HasPrefix(name, callID+" ") })
}

// ContentName names what a step carries, so that it is known if it is sent again.
func ContentName(key *digest.Key, r *acs.Request) string {
	content := r.Payload
	if result := content.Get("result"); acs.HookOf(r.Method) == acs.MCP && !result.IsZero() {
		content = result // This leaves out the MCP id, which is new each time.
	}
	return key.Sum([]byte("content " + auditchain.Sum(content.Bytes()).String())).String()
}

// ReadClientNotes takes the client's word for what the agent has seen beside its steps.
func (t *Tracker) ReadClientNotes(ctx context.Context, s *step.Step) error {
	switch said := s.Metadata.Get(acs.MetadataUnread); {
	case said.IsZero() || said.Kind() == acs.Null || said.Text() == acs.UnreadWithheld:
	case said.Text() == acs.UnreadMedia:
		s.Receipt.Taints = true
	default:
		s.Find("content_unread", "the client says so")
		t.addUnread(unreadForGood)
		s.Receipt.Taints = true
	}
	for i, id := range s.Metadata.Get(acs.MetadataInherits).Elements() {
		if i == maxInherited {
			t.addUnread(unreadForGood)
			break
		}
		other, err := s.Peek(ctx, redact.Clip(id.Text(), redact.LongText))
		if err != nil {
			return err
		}
		if other.KeyID != "" && s.Key.Continues(other.KeyID) {
			t.Absorb(other)
		} else {
			s.Find("content_unread", "the session that this one continues is not known")
			t.addUnread(unreadForGood)
		}
	}
	return nil
}

// MakeUpForLoss lifts the mark of a lost step if this one brings the same content, or
// says that the model never saw it. Any other step comes after the agent may have read
// it, so the session is then tainted.
func (t *Tracker) MakeUpForLoss(_ context.Context, s *step.Step) error {
	if len(t.Unread) == 0 {
		return nil
	}
	callID, content := s.Receipt.CallID, ContentName(s.Digest, s.Request.Request)
	withheld := callID != "" && s.Metadata.Get(acs.MetadataUnread).Text() == acs.UnreadWithheld
	left := slices.DeleteFunc(slices.Clone(t.Unread), func(name string) bool {
		return strings.HasSuffix(name, " "+content) || withheld && strings.HasPrefix(name, callID+" ")
	})
	if len(left) < len(t.Unread) {
		t.Unread = left
	} else {
		t.Tainted = true
	}
	return nil
}
