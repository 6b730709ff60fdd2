package step

import (
	"cmp"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/policy"
	"github.com/guardian/guardian/pkg/provenance"
)

// Facts are what concerns tell one another about a step, since none of them sees
// another's state. Each comment names the package that sets the fact.
type Facts struct {
	// WasTainted is true if the session had read untrusted content before this step (taint).
	WasTainted bool
	// HasLostResult reports whether a result of the call with this id has been lost (taint).
	HasLostResult func(callID string) bool
	// Absorb has the session know all that another has read, from this step on (taint).
	Absorb func(*Peer)
	// Intent is what the session may do (intent, or subagent at a subagent's first step).
	Intent policy.Intent
	// InTurn is true if the client has started a turn and not ended it (turn).
	InTurn bool
	// Inventory is the agent's inventory as the step would leave it (inventory).
	Inventory policy.Inventory
	// SelfNamedServer is the MCP server as it has named itself in this session (pins).
	SelfNamedServer MCPServer

	// IsSubagent is true if another session started this one (subagent).
	IsSubagent bool
	// JustSpawned is true at the first step of a subagent (subagent).
	JustSpawned bool
	// ParentTainted is true if the parent had read untrusted content when it last spoke (subagent).
	ParentTainted bool
	// Child is the subagent that a subagentStop reports on, if it had a session (subagent).
	Child *Peer

	// LaterRound is true for a further round of an MCP call that was let through (calls).
	LaterRound bool
	// UserApproved is true for the result of a call that the client's own user let run (approval).
	UserApproved bool
}

// A Peer is what a step may know of another session.
type Peer struct {
	Head     auditchain.Head
	KeyID    string // KeyID is the key that opened it, or "" if it does not exist.
	ParentID string // ParentID is the session that started it, if any.

	Memory   *provenance.Memory // Memory is what it has read, or nil if that is not known.
	Tainted  bool               // It has, for certain, read untrusted content.
	Private  bool               // It has read private content.
	Redacted bool               // It has been shown a stand-in for hidden text.
	Unread   bool               // It may have read content that Guardian has not.
	LostStop bool               // The stop of one of its subagents has been lost.
}

// MayBeTainted reports whether the session has, or may have, read untrusted content.
func (p *Peer) MayBeTainted() bool { return p.Tainted || p.Unread }

// ServerMember is the member of a step's metadata that names its MCP server.
const ServerMember = "x_guardian_mcp_server"

// An MCPServer is the other end of a wrapped message.
type MCPServer struct {
	Name    string    `json:"name"`
	Version acs.Value `json:"version,omitzero"`

	Command       acs.Value `json:"-"`
	NamedByClient bool      `json:"-"`
}

// MCPServer returns the server that a wrapped step is to or from.
func (s *Step) MCPServer() MCPServer {
	claim := s.Metadata.Get(ServerMember)
	if name := claim.Get("name").Text(); name != "" {
		return MCPServer{Name: name, Version: claim.Get("version"), Command: claim.Get("command"), NamedByClient: true}
	}
	return cmp.Or(s.SelfNamedServer, MCPServer{Name: "agent " + s.AgentID})
}
