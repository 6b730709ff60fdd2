package policy

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/google/cel-go/cel"

	"github.com/guardian/guardian/internal/text/yamlfile"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy/internal/action"
)

// A file is one parsed policy. Its errors are collected in its document.
type file struct {
	document
	id         string
	idNode     *yamlfile.Node
	fallback   acs.Decision // "" if it states no default
	tools      []toolDescription
	rows       []*action.Row
	trust      trust
	evidence   evidence
	rules      []*rule // by id
	demands    []*demandRule
	overrides  []*yamlfile.Node
	exceptions []exception
	sections   []string // which of default, tools, provenance and evidence it has
	warnings   []error

	env          *cel.Env // with the file's variables
	variables    map[string]*expression
	payloadReads map[string]bool // shared with the Set
}

// A toolDescription says what the arguments of some tools hold.
type toolDescription struct {
	names globs
	action.Description
}

func parseFile(d document, payloadReads map[string]bool) *file {
	f := &file{document: d, env: baseEnv(), variables: map[string]*expression{}, payloadReads: payloadReads}
	if d.Root == nil {
		if d.Err() == nil {
			d.Errorf("the file is empty; start it with `policy: NAME`")
		}
		return f
	}
	fields := d.Root.Fields("policy!", "description", "default", "variables", "tools", "programs", "provenance",
		"overrides", "exceptions", "rules", "limits", "idempotency", "evidence")
	f.idNode, f.id = fields["policy"], identifier(fields["policy"])
	f.fallback = yamlfile.OneOf(fields["default"], "default", acs.Allow, acs.Ask, acs.Deny)
	f.trust = parseTrust(fields["provenance"])
	f.evidence = parseEvidence(fields["evidence"])
	f.overrides = fields["overrides"].List()
	f.rows = action.ParseRows(fields["programs"])
	f.exceptions = parseExceptions(fields["exceptions"])
	for _, section := range []string{"default", "tools", "programs", "provenance", "evidence"} {
		if !fields[section].IsEmpty() && f.Name != defaultAllow {
			f.sections = append(f.sections, section)
		}
	}
	for name, value := range fields["variables"].Pairs() {
		f.declare(name, value)
	}
	for _, node := range fields["tools"].List() {
		f.tools = append(f.tools, parseTool(node))
	}

	// A file that was cut short while it was saved often ends just here.
	if node := fields["rules"]; node != nil && node.IsEmpty() {
		node.Errorf("the rules are missing; list them, or write `rules: []`")
	} else if len(fields) == 1 && f.id != "" {
		d.Root.Errorf("the policy says nothing; give it rules or a default")
	}
	ids := map[string]bool{}
	for _, node := range fields["rules"].List() {
		r := f.parseRule(node)
		if ids[r.ID] && r.ID != "" {
			node.Errorf("duplicate rule id %q; rename one", r.ID)
		}
		ids[r.ID] = true
		f.rules = append(f.rules, r)
	}
	slices.SortFunc(f.rules, func(a, b *rule) int { return strings.Compare(a.ID, b.ID) })
	f.parseDemands(fields)
	return f
}

// identifier reads an id or a reason code. These reach logs and metrics.
func identifier(node *yamlfile.Node) string {
	id := node.Text()
	if id != "" && !identifierPattern.MatchString(id) || utf8.RuneCountInString(id) > 128 {
		node.Errorf("%q must be at most 128 letters, digits, spaces and the marks _ . : -", id)
	}
	return id
}

var (
	identifierPattern = regexp.MustCompile(`^[\pL\pN _.:-]+$`)
	variablePattern   = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

// declare adds a variable that later variables and the file's rules can read.
func (f *file) declare(key, value *yamlfile.Node) {
	if !variablePattern.MatchString(key.Text()) {
		key.Errorf("a variable's name must be letters, digits and _")
		return
	}
	name, kind := "variables."+key.Text(), cel.DynType
	if e := f.compile(value, name); e != nil {
		f.variables[name], kind = e, e.ast.OutputType()
	}
	env, err := f.env.Extend(cel.Variable(name, kind))
	if err != nil {
		key.Errorf("%v", err)
		return
	}
	f.env = env
}

func parseTool(node *yamlfile.Node) toolDescription {
	fields := node.Fields("names!", "capability", "commands", "paths", "urls")
	t := toolDescription{names: parseGlobs(fields["names"])}
	t.Capability, t.Commands, t.URLs = fields["capability"].Text(), fields["commands"].Texts(), fields["urls"].Texts()
	t.Paths = map[string]action.Access{}
	for argument, access := range fields["paths"].Pairs() {
		t.Paths[argument.Text()] = yamlfile.OneOf(access, "access", action.Read, action.Write, action.Delete)
	}
	return t
}

// override changes a rule of another policy, most often of a pack.
func (f *file) override(node *yamlfile.Node, rules map[string]*rule) {
	fields := node.Fields("rule!", "mode", "decision", "unless")
	name := fields["rule"].Text()
	r := rules[strings.TrimPrefix(name, builtinPrefix)]
	switch {
	case name == "":
		return
	case r == nil:
		fields["rule"].Errorf("no loaded policy has the rule %q; name it as POLICY/RULE and load that policy too; %s",
			name, yamlfile.Suggest(name, slices.Sorted(maps.Keys(rules))))
		return
	case r.overriddenIn != "":
		node.Errorf("%s overrides %s already; keep one override", r.overriddenIn, name)
	case len(fields) == 1:
		node.Errorf("the override changes nothing; give it a mode, a decision or unless")
	}
	r.overriddenIn = f.Name
	if mode := fields["mode"]; mode != nil {
		r.Mode = parseMode(mode)
	}
	if decision := fields["decision"]; decision != nil {
		r.Decision = yamlfile.OneOf(decision, "decision", acs.Ask, acs.Defer, acs.Deny)
		r.checkHooksAdmit(decision)
		r.set = nil
	}
	r.unless = f.condition(fields["unless"], r)
}
