package policy

import (
	"time"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/provenance"
)

// An Input is one step with all that is known around it. Only Step is required.
// The cel tags are the names that rules use.
type Input struct {
	Step     *acs.Step
	Method   string
	Now      time.Time
	Agent    Agent
	User     User
	Session  Session
	Findings []string // the codes of what the standard's own checks found
	Guardian Guardian
	Lineage  Lineage
	Root     *Root // nil unless the session is a subagent's
	// AnyNew reports whether the agent has never used one of a call's destinations.
	// It is called if a rule reads the findings.
	AnyNew func(destinations []string) bool
}

// withArguments returns a copy of in whose step has other arguments.
func (in *Input) withArguments(arguments acs.Value) *Input {
	step, own := *in.Step, *in
	step.Arguments, own.Step = arguments, &step
	return &own
}

// A Root is the session at the top of a subagent's ancestors. The subagent
// draws on its limits.
type Root struct {
	SessionID string
	Agent     Agent
	User      User
}

// Lineage is what the variable "provenance" is worked out from.
type Lineage struct {
	Key    provenance.Key
	Memory *provenance.Memory         // nil if nothing has entered the session
	Labels map[string]provenance.Node // by argument name
	Page   provenance.Page            // where the session's browser is
	// Binding says that the agent labels all its data, so its labels are believed.
	Binding bool
}

// An Agent is who asks. Only its key is proven.
type Agent struct {
	ID          string `cel:"id"`
	KeyID       string `cel:"key_id"`
	Platform    string `cel:"platform"`
	Environment string `cel:"environment"`
	Dir         string `cel:"cwd"` // its working directory, if it says

	// Hooks is the step's [acs.MetadataHooks].
	Hooks string `cel:"hooks"`

	// Roots are the folders of its workspace, the main one first. Nil stands for Dir.
	Roots []string `cel:"roots"`
	// Project is the main root, or "" if that is unknown, a home or a system folder.
	// It is worked out by [Agent.WithWorkspace].
	Project string `cel:"project"`
	// hasWorkspace is true once that has been done.
	hasWorkspace bool `cel:"-"`
	// Git is what its host has seen of the repository in Dir, just before the step.
	Git acs.Git `cel:"-"`

	// Succeeds lists the keys that KeyID was rotated from, newest first. A rule's
	// test of agent.key_id recognises each of them.
	Succeeds []string `cel:"-"`
	// CountsAs is what agent.key_id is in a limit's bucket and in an idempotency
	// key. It stays the same at a rotation. Empty means KeyID.
	CountsAs string `cel:"-"`
}

// A User is the person for whom the agent says that it acts.
type User struct {
	ID    string   `cel:"id"`
	Roles []string `cel:"roles"`
}

// A Session is what came before the step.
type Session struct {
	ID    string `cel:"id"`
	Calls Calls  `cel:"calls"`
	Turn  Calls  `cel:"turn"` // since the user last spoke or a turn began

	Tainted bool `cel:"tainted"` // untrusted content has entered
	Private bool `cel:"private"` // content that is not from the web has entered
	// Unread is true if the agent may have read untrusted text that Guardian has not.
	Unread bool   `cel:"unread"`
	Depth  int64  `cel:"depth"` // of a subagent; 0 otherwise
	Intent Intent `cel:"intent"`

	Inventory Inventory `cel:"inventory"`
}

// Calls counts the tool calls that were decided.
type Calls struct {
	Allowed int64 `cel:"allowed" json:"allowed,omitzero"` // with or without modifications
	Denied  int64 `cel:"denied"  json:"denied,omitzero"`

	// ByTool has the same counts by the tool's name. If Partial is set it lacks
	// some tools, and a rule that may need them fails.
	ByTool  map[string]Count `cel:"-" json:"by_tool,omitempty"`
	Partial bool             `cel:"-" json:"partial,omitzero"`
}

// A Count is the calls of some tools.
type Count struct {
	Allowed int64 `cel:"allowed" json:"allowed,omitzero"`
	Denied  int64 `cel:"denied"  json:"denied,omitzero"`
}

// Guardian tells rules where the Guardian is, so that they can keep agents out.
type Guardian struct {
	Private   []string `cel:"private"`  // the paths of its data folder, settings and secrets
	Policies  []string `cel:"policies"` // the paths of its policies
	AdminPort int64    `cel:"admin_port"`
}
