package decide

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/guardian/guardian/internal/decide/approval"
	"github.com/guardian/guardian/internal/decide/calls"
	"github.com/guardian/guardian/internal/decide/consent"
	"github.com/guardian/guardian/internal/decide/handshake"
	"github.com/guardian/guardian/internal/decide/intent"
	"github.com/guardian/guardian/internal/decide/pins"
	"github.com/guardian/guardian/internal/decide/step"
	"github.com/guardian/guardian/internal/decide/subagent"
	"github.com/guardian/guardian/internal/decide/taint"
	"github.com/guardian/guardian/internal/decide/turn"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/redact/digest"
	"github.com/guardian/guardian/internal/report/agbom"
	"github.com/guardian/guardian/internal/session"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// A State is what a session's records add up to. Each concern owns its part.
type State struct {
	Terms     handshake.Terms `json:"terms"`
	Ended     bool            `json:"ended,omitzero"`
	Deferrals int             `json:"deferrals,omitzero"`
	// LastSeen is the head that the client knows, if an approver has since added to the chain.
	LastSeen  auditchain.Hash `json:"last_seen,omitzero"`
	Calls     calls.State     `json:"calls"`
	Approvals approval.State  `json:"approvals,omitempty"`
	Consents  consent.State   `json:"consents,omitempty"`
	Inventory agbom.Inventory `json:"inventory,omitzero"`
	Taint     taint.State     `json:"taint"`
	Traits    Traits          `json:"traits"`

	key *digest.Key // With none, the encrypted part of each change is left out.
}

// Traits are the small parts of a State. Checks edit a copy, and a record that changes
// any of them holds them all. The copy is shallow, so a check replaces a slice or a map
// and never writes into one.
type Traits struct {
	Taint    taint.Flags    `json:",embed"`
	Intent   intent.State   `json:",embed"`
	Subagent subagent.State `json:",embed"`
	Turn     turn.State     `json:",embed"`
	Pins     pins.State     `json:",embed"`
}

// A Change is what one record adds to the State. Its JSON is stored, so a member
// can be added but never renamed.
type Change struct {
	Terms     *handshake.Terms   `json:"terms,omitzero"`
	End       bool               `json:"end,omitzero"`
	Deferred  bool               `json:"deferred,omitzero"`
	Calls     calls.Change       `json:",embed"`
	Approval  *approval.Approval `json:"approval,omitzero"`
	Consent   *consent.Grant     `json:"consent,omitzero"`
	Unseen    bool               `json:"unseen,omitzero"` // The record's ACS entry reaches no client.
	Context   *ContextChange     `json:"standing,omitzero"`
	Inventory *agbom.Change      `json:"inventory,omitzero"`

	// Encrypted holds, in a stored change, the members that may name a person or a target.
	Encrypted string `json:"encrypted,omitempty"`
}

// A ContextChange is the part of a Change that is about what the session has read and may do.
type ContextChange struct {
	Traits *Traits      `json:"traits,omitzero"`
	Taint  taint.Change `json:",embed"`
}

// StateOf returns the state of a session. That of a stream is empty.
func StateOf(s *session.Session) *State {
	if s.State == nil {
		return new(State)
	}
	return s.State.(*State)
}

// Fold implements [session.State].
func (s *State) Fold(head auditchain.Head, r auditchain.Record) error {
	c, err := s.unmarshal(r.Change)
	if err != nil {
		return fmt.Errorf("record %d of the session cannot be read; upgrade this replica if a newer one wrote it, "+
			"or else run `guardian audit verify`", r.Seq)
	}
	s.apply(head, r, &c)
	return nil
}

func (s *State) apply(head auditchain.Head, r auditchain.Record, c *Change) {
	if c.Unseen {
		s.LastSeen = cmp.Or(s.LastSeen, head.ChainHash)
	} else if r.Entry != nil {
		s.LastSeen = auditchain.Hash{}
	}
	if a := c.Approval; a != nil {
		s.Approvals = s.Approvals.With(a)
		if a.IsGranted() {
			s.Consents = s.Consents.With(a.ID, a.Covers)
		}
		if a.State == store.ApprovedLocally || a.State == store.RanUnapproved {
			s.Calls.Count(a.Tool, acs.Allow)
		}
	}
	if c.Consent != nil {
		s.Consents = s.Consents.With(c.Consent.ApprovalID, []auditchain.Hash{c.Consent.Digest})
	}
	if c.Terms != nil {
		s.Terms, s.Ended = *c.Terms, false
	}
	s.Ended = s.Ended || c.End
	if c.Context != nil {
		s.Traits = *cmp.Or(c.Context.Traits, &s.Traits)
		s.Taint.Apply(c.Context.Taint)
	}
	if c.Inventory != nil {
		s.Inventory = s.Inventory.Apply(c.Inventory)
	}
	if c.Deferred {
		s.Deferrals++
	}
	s.Calls.Apply(c.Calls)
}

// Size implements [session.State].
func (s *State) Size() int {
	const fixed, perItem = 2 << 10, 128 + redact.ShortText
	items := len(s.Terms.Methods)/2 + len(s.Calls.Total.ByTool) + len(s.Calls.Turn.ByTool) +
		cap(s.Calls.Open) + 4*cap(s.Approvals) + len(s.Consents) + 2*len(s.Traits.Intent.Intent.Parsed)
	return fixed + perItem*items + s.Taint.Graph.Size() + s.Taint.Memory.Size() + s.Inventory.Size()
}

// Marshal returns the stored form of a change to s.
func (s *State) Marshal(c Change) ([]byte, error) {
	if c == (Change{}) {
		return nil, nil
	}
	var private Change
	// Sightings are keyed digests. Only under labels do they name their sources.
	if x := c.Context; x != nil && (x.Traits != nil || x.Taint.Lineage != nil || s.Terms.Labelled) {
		private.Context, c.Context = x, nil
	}
	if c.Approval != nil && c.Approval.Reason != "" {
		private.Approval, c.Approval = c.Approval, nil
	}
	if private != (Change{}) {
		text, err := json.Marshal(private)
		if err != nil {
			return nil, err
		}
		c.Encrypted = base64.StdEncoding.EncodeToString(s.key.Encrypt(text))
	}
	return json.Marshal(c, json.Deterministic(true))
}

func (s *State) unmarshal(data []byte) (c Change, err error) {
	if data == nil {
		return c, nil
	}
	// A replica must not decide on a state that it has only partly understood.
	strictly := json.RejectUnknownMembers(true)
	err = json.Unmarshal(data, &c, strictly)
	if err != nil || c.Encrypted == "" || s.key == nil {
		return c, err
	}
	if data, err = base64.StdEncoding.DecodeString(c.Encrypted); err != nil {
		return c, err
	}
	if data, err = s.key.Decrypt(data); err != nil {
		return c, err
	}
	err = json.Unmarshal(data, &c, strictly)
	return c, err
}

// ApprovalIn returns the approval as a record of the session has left it, or nil.
func (s *State) ApprovalIn(r auditchain.Record) (*approval.Approval, error) {
	c, err := s.unmarshal(r.Change)
	return c.Approval, err
}

// peek implements [step.Env.Peek].
func (d *Decider) peek(ctx context.Context, sessionID string) (*step.Peer, error) {
	other, err := d.Sessions.Load(ctx, sessionID)
	if err != nil {
		return nil, err
	}
	state := StateOf(other)
	flags, family := &state.Traits.Taint, &state.Traits.Subagent
	return &step.Peer{
		Head:     other.Head,
		KeyID:    state.Terms.KeyID,
		ParentID: family.ParentID(),
		Memory:   &state.Taint.Memory,
		Tainted:  flags.Tainted,
		Private:  flags.Private,
		Redacted: flags.Redacted,
		Unread:   len(flags.Unread) > 0,
		LostStop: len(family.LostStops) > 0,
	}, nil
}

// ReadUnencrypted reads a session's state without the digest key, and verifies its records
// as it goes. That gives its terms and its inventory. It returns nil if there is no such session.
func ReadUnencrypted(ctx context.Context, from *store.Store, sessionID string) (*State, error) {
	state, head := new(State), auditchain.Head{SessionID: sessionID}
	for row, err := range from.Since(ctx, sessionID, 1) {
		if err == nil {
			_, err = head.Check(row.Record)
		}
		if err == nil {
			err = state.Fold(head, row.Record)
		}
		if err != nil {
			return nil, err
		}
		head = head.Advance(row.Record)
	}
	if head.Seq == 0 {
		return nil, nil
	}
	return state, nil
}
