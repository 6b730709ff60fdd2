package approval

import (
	"fmt"

	"github.com/guardian/guardian/internal/decide/step"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// labelArguments holds the arguments that only describe a call to its user, by
// platform and tool. An agent words them anew each time.
var labelArguments = map[string]map[string][]string{
	"claude-code": {
		"Bash": {"description"}, "PowerShell": {"description"}, "Monitor": {"description"},
		"Agent": {"description"}, "Task": {"description"},
		"Workflow": {"description", "title"}, "ScheduleWakeup": {"reason"},
	},
	"codex":    {"Bash": {"description"}},
	"cursor":   {"Shell": {"description"}, "Task": {"description"}},
	"opencode": {"bash": {"description"}, "task": {"description"}},
}

// withoutLabels returns the arguments of the call that decide what it does.
func withoutLabels(s *step.Step) acs.Value {
	arguments := s.Arguments
	if !s.Wrapped {
		for _, name := range labelArguments[s.Platform()][s.Tool.Name] {
			arguments = arguments.With(name, acs.Value{})
		}
	}
	return arguments
}

// actionDigest returns the digest of all that decides what the call does, where and for whom.
func actionDigest(s *step.Step, arguments acs.Value) auditchain.Hash {
	bound := []acs.Value{
		arguments, s.Payload.Get("operation"), s.Payload.Get("capability"), s.Payload.Get("raw_command"),
		s.Metadata.Get("cwd"), s.Metadata.Get("workspace_path"), s.Metadata.Get("environment"),
		s.Metadata.Get("user_context", "user_id"),
	}
	if s.Wrapped {
		// Its _meta has a new progress token each time.
		bound = append(bound, s.Payload.Get("params").With("_meta", acs.Value{}))
	}
	tool := []string{s.Tool.Name, s.Tool.Provider, s.Tool.Version}
	return s.Digest.Sum(fmt.Appendf(nil, "action %+q %+q %+q", s.AgentID, tool, bound))
}
