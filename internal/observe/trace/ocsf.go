package trace

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/guardian/guardian/pkg/acs"
)

const ocsfVersion = "1.9.0"

// An object is a part of an OCSF event, whose members depend on its class.
type object = map[string]any

type class struct {
	uid            int
	name, category string
}

var (
	moduleActivity       = class{1005, "Module Activity", "System Activity"}
	processActivity      = class{1007, "Process Activity", "System Activity"}
	detectionFinding     = class{2004, "Detection Finding", "Findings"}
	authentication       = class{3002, "Authentication", "Identity & Access Management"}
	inventoryInfo        = class{5001, "Device Inventory Info", "Discovery"}
	applicationLifecycle = class{6002, "Application Lifecycle", "Application Activity"}
	datastoreActivity    = class{6005, "Datastore Activity", "Application Activity"}
)

type activity struct {
	class class
	id    int
	name  string
}

// otherID is the id of whatever OCSF has no word for.
const otherID = 99

var (
	logon   = activity{authentication, 1, "Logon"}
	logoff  = activity{authentication, 2, "Logoff"}
	collect = activity{inventoryInfo, 2, "Collect"}
)

func lifecycle(name string) activity { return activity{applicationLifecycle, otherID, name} }

// verdicts holds OCSF's words for each decision.
var verdicts = map[acs.Decision]struct {
	severity, actionID, dispositionID int
	action, disposition               string
	alert                             bool
}{
	acs.Allow:  {1, 1, 1, "Allowed", "Allowed", false},
	acs.Modify: {2, 4, otherID, "Modified", "modify", false},
	acs.Ask:    {3, otherID, otherID, "ask", "ask", true},
	acs.Defer:  {3, otherID, otherID, "defer", "defer", true},
	acs.Deny:   {4, 2, 2, "Denied", "Blocked", true},
}

// ocsf returns a step's event and its decision's, or the one of a rejection or an act.
func (r *report) ocsf() []object {
	f := r.facts()
	if r.byOperator() {
		return []object{r.operatorEvent(f)}
	}
	if r.step != nil {
		return []object{r.stepEvent(f), r.decisionEvent(f)}
	}
	event := r.event(lifecycle("Rejected Request"), r.Start, f)
	event["severity_id"], event["status_id"], event["status"] = 2, 2, "Failure"
	event["status_detail"] = cmp.Or(f.text("guardian.refusal.reason"), "not_recorded")
	r.addFailure(event)
	return []object{event}
}

// event returns what all events have. Facts that OCSF has no place for go under
// "unmapped", where acs.session.id becomes the member session_id of "acs".
func (r *report) event(a activity, at time.Time, f facts) object {
	metadata := object{"version": ocsfVersion, "product": object{"name": "Guardian", "vendor_name": "Guardian"}}
	if r.identified {
		metadata["correlation_uid"] = correlation(f)
	}
	event := object{
		"class_uid": a.class.uid, "class_name": a.class.name,
		"category_uid": a.class.uid / 1000, "category_name": a.class.category,
		"activity_id": a.id, "activity_name": a.name, "type_uid": a.class.uid*100 + a.id,
		"time": at.UnixMilli(), "severity_id": 1, "metadata": metadata,
	}
	for name, value := range f {
		owner, name, _ := strings.Cut(name, ".")
		within(event, "unmapped", owner)[strings.ReplaceAll(name, ".", "_")] = value
	}
	if a.class == applicationLifecycle {
		event["application"] = object{"name": cmp.Or(f.text("acs.agent.id"), "Guardian")}
	}
	return event
}

func correlation(f facts) string { return f.text("acs.session.id") + ":" + f.text("acs.request_id") }

// within returns the object at a path, which it makes if need be.
func within(o object, path ...string) object {
	for _, name := range path {
		if o[name] == nil {
			o[name] = object{}
		}
		o = o[name].(object)
	}
	return o
}

func actor(f facts) object {
	actor := object{"session": object{"uid": f["acs.session.id"]}}
	if user := f.text("acs.user.id"); user != "" {
		actor["user"] = object{"uid": user}
	}
	return actor
}

// stepEvent fills in the members that the step's class requires. Guardian knows
// no host or process, so the agent stands for the one and its tool for the other.
func (r *report) stepEvent(f facts) object {
	a, agent := mappings[r.step.Hook].activity, f.text("acs.agent.id")
	event := r.event(a, r.Start, f)
	device := object{"uid": agent, "type_id": otherID, "type": "AI Agent"}
	switch a.class {
	case authentication:
		event["user"] = object{"uid": cmp.Or(f.text("acs.user.id"), agent)}
		event["session"] = object{"uid": cmp.Or(f.text("acs.subagent.session_id"), f.text("acs.session.id"))}
		event["service"] = object{"name": agent}
	case processActivity:
		call := cmp.Or(f.text("acs.request_id_ref"), f.text("acs.request_id"))
		event["actor"], event["device"] = actor(f), device
		event["process"] = object{"name": f["gen_ai.tool.name"], "uid": call}
	case datastoreActivity:
		name := cmp.Or(f.text("acs.memory_store.name"), f.text("acs.source.name"), "context")
		event["actor"], event["src_endpoint"] = actor(f), object{"uid": agent}
		event["database"] = object{"name": name, "type_id": 0}
	case moduleActivity:
		file := object{"name": cmp.Or(f.text("acs.skill.id"), "unknown"), "type_id": otherID, "type": "Skill"}
		event["actor"], event["device"] = actor(f), device
		event["module"] = object{"file": file, "load_type_id": otherID, "load_type": "Skill"}
	case inventoryInfo:
		event["device"] = device
	}
	addProvenance(event, f)
	return event
}

// addProvenance adds each of a step's labels as an enrichment.
func addProvenance(event object, f facts) {
	var enrichments, labels []object
	origins, _ := f[originAttribute].([]string)
	sourceIDs, _ := f[sourceAttribute].([]string)
	for i, origin := range origins {
		label := object{"origin": origin}
		enrichments = append(enrichments, object{"name": "acs_provenance_origin", "value": origin, "data": label})
		if sourceIDs != nil && sourceIDs[i] != "" {
			label["source_id"] = sourceIDs[i]
			source := object{"name": "acs_provenance_source_id", "value": sourceIDs[i], "data": label}
			enrichments = append(enrichments, source)
		}
		labels = append(labels, label)
	}
	if labels != nil {
		event["enrichments"], within(event, "unmapped", "acs")["provenance"] = enrichments, labels
	}
}

// joinKeys are the facts of a step that its decision repeats, so that the two can be joined.
var joinKeys = []string{"acs.request_id", "acs.session.id", "acs.agent.id", "acs.request_id_ref"}

func (r *report) decisionEvent(step facts) object {
	f, decision := r.decision(), r.Decision()
	for name, value := range step {
		if strings.HasPrefix(name, "guardian.") || slices.Contains(joinKeys, name) {
			f[name] = value
		}
	}
	types, _ := f["guardian.finding.codes"].([]string)
	if r.late() {
		types = append([]string{"late_decision_fail_closed"}, types...)
	}
	a := activity{detectionFinding, 1, "Create"}
	if decision == acs.Allow && !r.late() {
		a = lifecycle("Allow")
	}
	event := r.event(a, r.Start.Add(r.Took), f)
	r.addFailure(event)

	// The three parallel lists of policies become one list of objects.
	unmapped := within(event, "unmapped", "acs")
	maps.DeleteFunc(unmapped, func(name string, _ any) bool { return strings.HasPrefix(name, "policy_") })
	var references, authorizations []object
	ids, _ := f["acs.policy.ids"].([]string)
	for i, id := range ids {
		version, rule := f["acs.policy.versions"].([]string)[i], f["acs.policy.rule_ids"].([]string)[i]
		references = append(references, object{"policy_id": id, "policy_version": version, "rule_id": rule})
		authorizations = append(authorizations, object{"policy": object{"uid": id, "version": version}})
	}
	if references != nil {
		unmapped["policy_references"] = references
	}
	if a.class != detectionFinding {
		return event
	}

	v := verdicts[decision]
	info := object{"uid": correlation(f), "title": "ACS " + string(decision) + " on " + step.text("acs.method")}
	evidence := object{"ai_agent": object{"uid": f["acs.agent.id"]}, "actor": actor(step)}
	maps.Copy(event, object{
		"severity_id": v.severity, "action_id": v.actionID, "action": v.action,
		"disposition_id": v.dispositionID, "disposition": v.disposition,
		"is_alert": v.alert, "finding_info": info, "evidences": []object{evidence},
	})
	within(event, "metadata")["profiles"] = []string{"security_control"}
	if reasoning := f.text("acs.reasoning"); reasoning != "" {
		info["desc"] = reasoning
	}
	if types != nil {
		info["types"] = types
	}
	if tool, ok := step["gen_ai.tool.name"]; ok {
		evidence["api"] = object{"operation": tool}
	}
	if authorizations != nil {
		event["authorizations"] = authorizations
	}
	return event
}

func (r *report) addFailure(event object) {
	for name, value := range r.failure() {
		within(event, "unmapped", "acs", "failure")[strings.TrimPrefix(name, "acs.failure.")] = value
	}
}
