package guardian

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/guardian/guardian/internal/report/agbom"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/policy"
)

// The bounds on a session's state. They keep a step's cost level.
const (
	// maxOpen is how many calls are awaited, beside the MCP calls that are running.
	// The store can still find an older native call.
	maxOpen = 256
	// maxTools is how many tools are counted one by one.
	maxTools = 1024
)

// A state is what a session's records add up to. It is stored only as a
// snapshot, to spare folding them all.
type state struct {
	Head      auditchain.Head `json:"head"`
	Terms     terms           `json:"terms"`
	Ended     bool            `json:"ended,omitzero"`
	Deferrals int             `json:"deferrals,omitzero"`
	Calls     policy.Calls    `json:"calls"`
	Turn      policy.Calls    `json:"turn"`
	Open      []call          `json:"open,omitempty"` // oldest first
	Approvals approvals       `json:"approvals,omitempty"`
	// LastSeen is the head that the client knows, if an approver has since added to the chain.
	LastSeen  auditchain.Hash `json:"last_seen,omitzero"`
	Inventory agbom.Inventory `json:"inventory,omitzero"`
	standing
}

// A change is what one record adds to the state.
type change struct {
	Terms    *terms `json:"terms,omitzero"`
	End      bool   `json:"end,omitzero"`
	NewTurn  bool   `json:"new_turn,omitzero"`
	Deferred bool   `json:"deferred,omitzero"`
	Call     *call  `json:"call,omitzero"`
	Closed   string `json:"closed,omitempty"`  // the request id of a call that is no longer awaited
	Reopened *call  `json:"reopened,omitzero"` // the closed call, if it is an MCP call that goes on
	// Declined has the request ids of the local asks whose turn has ended with no result.
	Declined *[]string `json:"declined,omitzero"`

	Approval  *approval       `json:"approval,omitzero"`
	Unseen    bool            `json:"unseen,omitzero"` // its entry reaches no client
	Standing  *standingChange `json:"standing,omitzero"`
	Inventory *agbom.Change   `json:"inventory,omitzero"`

	// Encrypted holds some of the other members in a stored change: see [vault].
	Encrypted string `json:"encrypted,omitempty"`
}

// strictly keeps a replica from deciding on a state that it has only partly understood.
var strictly = json.RejectUnknownMembers(true)

func (s *state) exists() bool { return s.Head.Seq > 0 }

// fold adds a record to s.
func (s *state) fold(r auditchain.Record, v *vault) error {
	if r.Seq != s.Head.Seq+1 || r.Previous != s.Head.Hash {
		return fmt.Errorf("record %d of the session does not follow record %d; run `guardian audit verify`", r.Seq, s.Head.Seq)
	}
	c, err := v.unmarshalChange(r.Change)
	if err != nil {
		return fmt.Errorf("record %d of the session cannot be read; upgrade this replica if a newer one wrote it, or else run `guardian audit verify`", r.Seq)
	}
	s.add(r, &c)
	return nil
}

// foldOwn adds a record that was just made from c. It is read back as any other, so
// that the code which recovers a session is the code that always runs. The exception
// is the usual step, which adds only a call.
func (s *state) foldOwn(r auditchain.Record, c *change, v *vault) error {
	if *c != (change{Call: c.Call}) {
		return s.fold(r, v)
	}
	s.add(r, c)
	return nil
}

func (s *state) add(r auditchain.Record, c *change) {
	if c.Unseen {
		s.LastSeen = cmp.Or(s.LastSeen, s.Head.ChainHash)
	} else if r.Entry != nil {
		s.LastSeen = auditchain.Hash{}
	}
	s.Head = s.Head.Advance(r)
	if a := c.Approval; a != nil {
		if s.Approvals = s.Approvals.with(a); a.State == store.ApprovedLocally || a.State == store.RanUnapproved {
			count(&s.Calls, &call{Tool: a.Tool, Decision: acs.Allow})
			count(&s.Turn, &call{Tool: a.Tool, Decision: acs.Allow})
		}
	}
	if c.Terms != nil {
		s.Terms, s.Ended = *c.Terms, false
	}
	if c.End {
		s.Ended = true
	}
	if c.Standing != nil {
		s.apply(c.Standing)
	}
	if c.Inventory != nil {
		s.Inventory = s.Inventory.Apply(c.Inventory)
	}
	if c.NewTurn {
		s.Turn = policy.Calls{}
	}
	if c.Deferred {
		s.Deferrals++
	}
	if c.Closed != "" {
		s.Open = slices.DeleteFunc(s.Open, func(open call) bool { return open.RequestID == c.Closed })
	}
	if c.Declined != nil {
		s.Open = slices.DeleteFunc(s.Open, func(open call) bool { return slices.Contains(*c.Declined, open.RequestID) })
	}
	if c.Reopened != nil {
		s.await(*c.Reopened)
	}
	if c.Call != nil {
		count(&s.Calls, c.Call)
		count(&s.Turn, c.Call)
		s.await(*c.Call)
	}
}

func (s *state) await(c call) {
	if !goesAhead(c.Decision) && c.Decision != acs.Ask {
		return
	}
	if !c.MCPID.IsZero() {
		s.Open = slices.DeleteFunc(s.Open, func(open call) bool { return open.MCPID == c.MCPID })
	}
	if len(s.Open) >= maxOpen && len(s.Open)-s.runningMCPCalls() >= maxOpen {
		oldest := slices.IndexFunc(s.Open, func(open call) bool { return !open.isRunningMCP() })
		copy(s.Open[1:], s.Open[:oldest]) // usually nothing, where slices.Delete would move all the rest
		s.Open = s.Open[1:]
	}
	s.Open = append(s.Open, c)
}

func count(calls *policy.Calls, c *call) {
	n, known := calls.ByTool[c.Tool]
	switch {
	case goesAhead(c.Decision):
		calls.Allowed++
		n.Allowed++
	case c.Decision == acs.Deny:
		calls.Denied++
		n.Denied++
	default:
		return
	}
	if !known && len(calls.ByTool) == maxTools {
		calls.Partial = true
		return
	}
	if calls.ByTool == nil {
		calls.ByTool = map[string]policy.Count{}
	}
	calls.ByTool[c.Tool] = n
}

// size estimates the memory that s takes, on the high side.
func (s *state) size() int {
	const fixed, perItem = 2 << 10, 128 + shortText
	return fixed + s.standing.size() + s.Inventory.Size() + perItem*(len(s.Terms.Methods)/2+len(s.Calls.ByTool)+len(s.Turn.ByTool)+cap(s.Open)+4*cap(s.Approvals))
}
