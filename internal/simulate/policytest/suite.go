// Package policytest runs the tests of a policy, which are YAML files named
// *_test.yaml, through the real pipeline.
package policytest

import (
	"cmp"
	"maps"
	"path/filepath"
	"time"

	"github.com/guardian/guardian/internal/text/yamlfile"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy"
)

// A Suite is one file of tests.
type Suite struct {
	Name    string
	Sources []string // of the policy under test
	tests   []test
}

// A test is the steps of one session, on a Guardian of its own.
type test struct {
	name string
	setting
	steps []step
}

// A setting is what a test takes from its file, unless it says otherwise.
type setting struct {
	now      time.Time
	keyID    string
	producer string
	metadata map[string]any
}

// A step is a message and what is expected of its answer.
type step struct {
	node    *yamlfile.Node
	after   time.Duration
	hook    acs.Hook
	payload map[string]any
	answer  string // an approver's, to the ask that it gets

	decision acs.Decision
	rules    []string
	codes    []string
	set      map[string]any
	hidden   []string
}

var (
	settingKeys = []string{"now", "agent", "user", "provenance"}
	stepKeys    = []string{
		"tool", "args", "command", "commands", "output", "hook", "text", "payload", "after", "answer",
		"expect", "rules", "codes", "set", "hidden",
	}
)

// parse reads a file of tests. Sources are those to use if it names none.
func parse(file *yamlfile.File, sources []string) (*Suite, error) {
	suite := &Suite{Name: file.Name, Sources: sources}
	fields := file.Root.Fields(append(settingKeys, "policy", "tests")...)
	if named := fields["policy"].Texts(); named != nil {
		suite.Sources = named
		for i, source := range named {
			if !policy.IsBuiltin(source) && !filepath.IsAbs(source) {
				named[i] = filepath.Join(filepath.Dir(file.Name), source)
			}
		}
	}
	noon := time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)
	base := setting{now: noon, producer: "none", metadata: map[string]any{}}.with(fields)
	for _, node := range fields["tests"].List() {
		suite.tests = append(suite.tests, parseTest(node, base))
	}
	return suite, file.Err()
}

func (s setting) with(fields map[string]*yamlfile.Node) setting {
	s.metadata = maps.Clone(s.metadata)
	if node := fields["now"]; node != nil {
		if s.now.UnmarshalText([]byte(node.Text())) != nil {
			node.Errorf("now must be a time such as 2030-01-07T12:00:00Z")
		}
	}
	if node := fields["provenance"]; node != nil {
		s.producer = yamlfile.OneOf(node, "provenance producer", "none", "deterministic")
	}
	for name, node := range fields["agent"].Fields("id", "key_id", "platform", "environment", "cwd", "roots") {
		switch name {
		case "id":
			s.metadata["agent_id"] = node.Text()
		case "roots":
			s.metadata[acs.MetadataRoots] = node.Texts()
		case "key_id":
			s.keyID = node.Text()
		default:
			s.metadata[name] = node.Text()
		}
	}
	if node := fields["user"]; node != nil {
		user := node.Fields("id", "roles")
		s.metadata["user_context"] = map[string]any{"user_id": user["id"].Text(), "roles": user["roles"].Texts()}
	}
	return s
}

func parseTest(node *yamlfile.Node, base setting) test {
	fields := node.Fields(append(append([]string{"name!", "steps"}, settingKeys...), stepKeys...)...)
	t := test{name: fields["name"].Text(), setting: base.with(fields)}
	if fields["steps"] == nil {
		t.steps = parseSteps(node, fields)
	}
	for _, item := range fields["steps"].Some() {
		t.steps = append(t.steps, parseSteps(item, item.Fields(stepKeys...))...)
	}
	for _, key := range stepKeys {
		if fields["steps"] != nil && fields[key] != nil {
			fields[key].Errorf("%s belongs in one of the steps", key)
		}
	}
	for _, s := range t.steps {
		if s.decision != "" {
			return t
		}
	}
	node.Errorf("the test expects nothing; give a step `expect: DECISION`")
	return t
}

// parseSteps returns one step, or one for each of several commands.
func parseSteps(node *yamlfile.Node, fields map[string]*yamlfile.Node) []step {
	s := step{
		node:     node,
		hook:     yamlfile.OneOf(fields["hook"], "hook", acs.Hooks()...),
		decision: yamlfile.OneOf(fields["expect"], "decision", acs.Allow, acs.Modify, acs.Ask, acs.Defer, acs.Deny),
		answer:   yamlfile.OneOf(fields["answer"], "answer", "approve", "deny"),
		rules:    fields["rules"].Texts(),
		codes:    fields["codes"].Texts(),
		hidden:   fields["hidden"].Texts(),
		set:      object(fields["set"]),
	}
	if after := fields["after"]; after != nil {
		var err error
		s.after, err = yamlfile.ParseDuration(after.Text())
		if err != nil {
			after.Errorf("after must be a time such as 90s, 24h or 7d")
		}
	}

	tool := fields["tool"].Text()
	commands := append(fields["command"].Some(), fields["commands"].Some()...)
	var steps []step
	for _, command := range commands {
		s.node = command
		args := object(fields["args"])
		args["command"] = command.Text()
		steps = append(steps, s.with(acs.ToolCallRequest, acs.ToolCall(cmp.Or(tool, "Bash"), args), fields))
	}
	switch {
	case commands != nil:
		return steps
	case tool != "" && fields["output"] != nil:
		outputs := []any{map[string]any{"value": fields["output"].Any()}}
		result := map[string]any{"tool": acs.Tool{Name: tool}, "exit_status": "success", "outputs": outputs}
		s = s.with(acs.ToolCallResult, result, fields)
	case tool != "":
		s = s.with(acs.ToolCallRequest, acs.ToolCall(tool, object(fields["args"])), fields)
	case fields["text"] != nil:
		content := []any{map[string]any{"type": "text", "value": fields["text"].Text()}}
		s = s.with(acs.UserMessage, map[string]any{"content": content}, fields)
	case s.hook != "":
		s = s.with(s.hook, map[string]any{}, fields)
	default:
		node.Errorf("say what the step is, with tool, command, text or hook")
	}
	return []step{s}
}

// with completes s from a shorthand. Its own hook and payload members win.
func (s step) with(hook acs.Hook, payload map[string]any, fields map[string]*yamlfile.Node) step {
	s.hook, s.payload = cmp.Or(s.hook, hook), payload
	maps.Copy(s.payload, object(fields["payload"]))
	return s
}

func object(node *yamlfile.Node) map[string]any {
	members := map[string]any{}
	for key, value := range node.Pairs() {
		members[key.Text()] = value.Any()
	}
	return members
}
