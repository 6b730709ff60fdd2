package policy

import (
	"maps"
	"slices"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/overloads"
	"github.com/google/cel-go/common/types"

	"github.com/guardian/guardian/internal/text/yamlfile"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy/internal/action"
)

// lint finds what the type checker cannot: a rule that could never match, or
// that would fail on most calls.
func (e *expression) lint(r *rule) {
	for _, name := range slices.Sorted(maps.Keys(e.reads)) {
		r.checkHooksHave(name, e.node)
	}
	for _, part := range append([]*expression{e}, e.uses...) {
		part.lintPayload(r)
		part.lintComparisons()
	}
	if r.tools == nil && !e.reads["tool"] && !e.file.builtin {
		e.lintArguments(r)
	}
}

// A member is one use of a member of a variable, as in args.x or has(args.x).
type member struct {
	ast.NavigableExpr
	name    string
	guarded bool // it does not fail if the member is missing
}

func (e *expression) members(variable string) (members []member) {
	for _, ident := range e.find(func(expr ast.NavigableExpr) bool { return isGlobal(expr, variable) }) {
		switch use, ok := ident.Parent(); {
		case !ok:
		case use.Kind() == ast.SelectKind:
			members = append(members, member{use, use.AsSelect().FieldName(), use.AsSelect().IsTestOnly()})
		case use.Kind() == ast.CallKind:
			function := use.AsCall().FunctionName()
			if function == operators.In || slices.Contains(indexOperators, function) {
				for _, name := range literals(use.Children()...) {
					members = append(members, member{use, name, function != operators.Index})
				}
			}
		}
	}
	return members
}

// literals returns the constant strings among exprs, and in lists among them.
func literals(exprs ...ast.NavigableExpr) (texts []string) {
	for _, expr := range exprs {
		if text, ok := expr.AsLiteral().(types.String); ok {
			texts = append(texts, string(text))
		} else if expr.Kind() == ast.ListKind {
			texts = append(texts, literals(expr.Children()...)...)
		}
	}
	return texts
}

func (e *expression) lintArguments(r *rule) {
	members := e.members("args")
	for _, m := range members {
		if !slices.ContainsFunc(members, func(other member) bool { return other.name == m.name && other.guarded }) {
			e.warn(m, "rule %s: args.%s is unguarded and the rule names no tool, so it denies every call "+
				"that lacks that argument; add `tools`, or write args.?%[2]s.orValue(...)", r.ID, m.name)
			return
		}
	}
}

// payloadMembers lists what ACS puts in the payload of each hook. Wrapped MCP
// adds the members of its message.
var payloadMembers = map[acs.Hook]string{
	acs.SessionStart:           "user_identity policy_mode intent platform_context",
	acs.AgentTrigger:           "trigger_type trigger_source intent",
	acs.TurnStart:              "turn_id triggered_by parent_turn_id expected_inputs",
	acs.UserMessage:            "content",
	acs.AgentResponse:          "content reasoning",
	acs.KnowledgeRetrieval:     "query source results",
	acs.MemoryContextRetrieval: "query memory_store results",
	acs.MemoryStore:            "memory_id memory_store operation content metadata",
	acs.ToolCallRequest:        "tool operation capability arguments raw_command intent jsonrpc id method params",
	acs.ToolCallResult:         "tool operation request_id_ref exit_status outputs duration_ms jsonrpc id result error",
	acs.PreCompact:             "entries_to_compact triggered_by estimated_input_tokens target_summary_tokens pre_compact_provenance_summary",
	acs.PostCompact:            "summary entries_compacted pre_compact_chain_hash post_compact_chain_hash lineage_depth_after",
	acs.SubagentStart:          "subagent_session_id parent_session_id parent_step_id intent_derivation subagent_intent subagent_descriptor",
	acs.SubagentStop:           "subagent_session_id outcome final_chain_hash summary subagent_step_count",
	acs.SkillRegister:          "skill_id skill definition declared_capabilities composition registration_provenance",
	acs.SkillLoad:              "skill_id digest registration_ref load_trigger load_path parent_step_id digest_verified declared_capabilities",
	acs.SkillUnload:            "skill_id reason replaced_by",
	acs.TurnEnd:                "turn_id outcome step_count summary tool_call_count",
	acs.SessionEnd:             "reason summary final_chain_hash",
	acs.AgBOMSnapshot:          "agbom trigger",
	acs.AgBOMChanged:           "diff full_snapshot reason trigger_step_id",
	acs.MCP:                    "jsonrpc id method params result error",
}

func membersOf(hooks []acs.Hook) (names []string) {
	for _, hook := range hooks {
		names = append(names, strings.Fields(payloadMembers[hook])...)
	}
	return sortedSet(names)
}

// lintPayload refuses a member of another hook, or a misspelt one. Agents may
// add members of their own, so one that resembles nothing only gets a warning.
func (e *expression) lintPayload(r *rule) {
	own := membersOf(r.hooks)
	for _, m := range e.members("payload") {
		if len(own) == 0 || slices.Contains(own, m.name) || strings.HasPrefix(m.name, "x_") {
			continue
		}
		const format = "rule %s: the payload of %v has no member %q; %s"
		_, misspelt := yamlfile.Nearest(m.name, own)
		switch {
		case slices.Contains(membersOf(acs.Hooks()), m.name):
			e.place(m).Errorf(format, r.ID, r.hooks, m.name, "it belongs to another hook, so change `hooks`")
		case misspelt && m.Kind() == ast.SelectKind:
			e.place(m).Errorf(format, r.ID, r.hooks, m.name, yamlfile.Suggest(m.name, own))
		default:
			e.warn(m, format, r.ID, r.hooks, m.name, "only an agent that adds it will send it")
		}
	}
}

// lintComparisons refuses to compare a fact with a value that it never has.
func (e *expression) lintComparisons() {
	for _, operator := range []string{operators.Equals, operators.NotEquals, operators.In} {
		for _, comparison := range e.find(ast.FunctionMatcher(operator)) {
			sides := comparison.Children()
			for i, side := range sides {
				for _, text := range literals(sides[1-i]) {
					if remedy := neverEquals(side, text); remedy != "" {
						e.place(sides[1-i]).Errorf("this can never be %q; %s", text, remedy)
					}
				}
			}
		}
	}
}

// neverEquals returns a remedy if fact can never be text.
func neverEquals(fact ast.NavigableExpr, text string) string {
	if isGlobal(fact, "hook") && !slices.Contains(acs.Hooks(), acs.Hook(text)) {
		return yamlfile.Suggest(text, acs.Hooks())
	}
	if fact.Kind() != ast.SelectKind {
		return ""
	}
	accesses := []action.Access{action.Read, action.Write, action.Delete}
	switch fact.Children()[0].Type().TypeName() + "." + fact.AsSelect().FieldName() {
	case "action.Path.access":
		if !slices.Contains(accesses, text) {
			return yamlfile.Suggest(text, accesses)
		}
	case "policy.Component.type":
		if !slices.Contains(componentTypes, text) {
			return yamlfile.Suggest(text, componentTypes)
		}
	case "action.Command.program":
		if text != strings.ToLower(text) || strings.Contains(text, "/") {
			return "a program is a base name in lower case"
		}
	case "action.URL.host", "policy.Component.host":
		if text != strings.ToLower(strings.TrimSuffix(text, ".")) || strings.ContainsAny(text, "/*") {
			return "a host is in lower case with no scheme, path or final dot; for subdomains use inDomain"
		}
	}
	return ""
}

// lintDivisions warns of a division that may be of whole numbers. CEL then drops the
// remainder, so that 5099 / 100 > 50 is false. Inside int(...), that is what is meant.
func (e *expression) lintDivisions(owner string) {
	for _, division := range e.find(ast.FunctionMatcher(operators.Divide)) {
		dividend, divisor := division.Children()[0], division.Children()[1]
		switch {
		case isDouble(dividend) && isDouble(divisor), dividesEvenly(dividend, divisor):
		case isDouble(dividend) || isDouble(divisor):
			e.warn(division, "%s: this fails, and so denies, if the other number is whole; "+
				"write double(A) / double(B)", owner)
		case !isInsideInt(division):
			e.warn(division, "%s: this drops the remainder if both numbers are whole; "+
				"write double(A) / double(B), or int(A / B) if you mean to drop it", owner)
		}
	}
}

func (e *expression) warn(at ast.Expr, format string, args ...any) {
	e.file.warnings = append(e.file.warnings, e.place(at).Problem(format, args...))
}

func isDouble(expr ast.NavigableExpr) bool { return expr.Type().IsExactType(types.DoubleType) }

func dividesEvenly(dividend, divisor ast.NavigableExpr) bool {
	a, known := dividend.AsLiteral().(types.Int)
	b, _ := divisor.AsLiteral().(types.Int)
	return b == 1 || known && b != 0 && a%b == 0
}

func isInsideInt(expr ast.NavigableExpr) bool {
	outer, ok := expr.Parent()
	return ok && outer.AsCall().FunctionName() == overloads.TypeConvertInt
}
