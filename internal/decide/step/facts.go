package step

import (
	"cmp"

	"github.com/guardian/guardian/internal/authn/keyring"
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
	// Reach is where a call gets its result from. It is set at the call (taint) and at its result (calls).
	Reach provenance.Reach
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

// Abilities are what a client can do with a verdict. ACS does not negotiate them.
type Abilities struct {
	Ask    keyring.AskAbility
	Modify keyring.ModifyAbility
}

// platforms holds what the known clients can do, by their metadata.platform.
var platforms = map[string]Abilities{
	"claude-code": {keyring.AskLocal, keyring.ModifyContent},
	"cursor":      {keyring.AskLocal, keyring.ModifyContent},
	"openclaw":    {keyring.AskLocal, keyring.ModifyContent},
	"pi":          {keyring.AskLocal, keyring.ModifyContent},
	"codex":       {keyring.AskNone, keyring.ModifyCalls},
	"opencode":    {keyring.AskNone, keyring.ModifyCalls},
	"fastmcp":     {keyring.AskNone, keyring.ModifyContent},
	"nat":         {keyring.AskNone, keyring.ModifyContent},
}

// Platform returns the kind of client that sent the step.
func (s *Step) Platform() string { return cmp.Or(s.Metadata.Get("platform").Text(), s.Terms.Platform) }

// Abilities goes by the key's settings, then by what the client says of this step
// in metadata.x_guardian_abilities, then by its platform.
func (s *Step) Abilities() Abilities {
	known := platforms[s.Platform()]
	said := s.Metadata.Get("x_guardian_abilities")
	switch ask := keyring.AskAbility(said.Get("ask").Text()); ask {
	case keyring.AskCentral, keyring.AskLocal, keyring.AskNone:
		known.Ask = ask
	}
	switch modify := keyring.ModifyAbility(said.Get("modify").Text()); modify {
	case keyring.ModifyRedactions, keyring.ModifyContent, keyring.ModifyCalls, keyring.ModifyNone:
		known.Modify = modify
	}
	return Abilities{
		Ask:    cmp.Or(s.Key.Ask, known.Ask, keyring.AskCentral),
		Modify: cmp.Or(s.Key.Modify, known.Modify, keyring.ModifyRedactions),
	}
}

// IsLocalAsk reports whether the client puts a call with this decision to its own user.
// It then runs the call, if the user agrees, without another word to Guardian.
func (s *Step) IsLocalAsk(d acs.Decision) bool {
	return d == acs.Ask && s.Abilities().Ask == keyring.AskLocal
}
