package guardian

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/policy"
	"github.com/guardian/guardian/pkg/provenance"
)

// maxListed is how many labels, parents or arguments a receipt lists.
const maxListed = 32

var provenanceRequired = objection{"provenance_required",
	"The policy now requires provenance. Send a new handshake with provenance_producer set to deterministic."}

// unlabelled returns the refusal of a step that an agent which labels all its
// data has left partly unlabelled (section 7).
func unlabelled(step *acs.Step) *acs.Error {
	// What cannot be denied is recorded whatever it lacks.
	if !step.Hook.Admits(acs.Deny) {
		return nil
	}
	if isAgBOM(step.Hook) {
		return unregistered(step)
	}
	for _, field := range step.Fields {
		if !field.Bare && field.Provenance.IsZero() && (step.Hook != acs.MemoryContextRetrieval || !isQuery(field)) {
			return acs.Errorf(acs.CodeInvalidParams, "provenance_missing",
				"payload%.200s/provenance is required, because the handshake declared a deterministic producer", strings.TrimSuffix(field.Pointer, "/value"))
		}
	}
	return nil
}

func isQuery(field acs.Field) bool { return field.Pointer == "/query/value" }

// An arrival is one field of a step on its way into the session.
type arrival struct {
	acs.Field
	provenance.Content
	enters  bool // it comes from outside the agent
	doubted bool // Guardian knows of untrusted content behind it, whatever it says
	label   provenance.Label
}

// takeIn works out the trust of all that a step carries, and notes it.
func (j *judgement) takeIn(ctx context.Context) (*objection, error) {
	arrivals := j.arrivals()
	if err := j.doubt(ctx, arrivals); err != nil {
		return nil, err
	}
	var labels []provenance.Label
	for _, a := range arrivals {
		if !a.Provenance.IsZero() {
			a.label.Doubted = a.label.Doubted || a.doubted
			labels = append(labels, a.label)
		}
	}
	nodes, conflict := j.readLabels(labels)
	taints := conflict != nil || j.outcome.receipt.Taints
	for _, node := range nodes {
		taints = taints || !node.Trusted
	}

	for _, a := range arrivals {
		if node, labelled := nodes[a.label.ID]; labelled && !a.Provenance.IsZero() {
			// Only an agent that labels everything is believed. Elsewhere a
			// tool's own output can pose as a label.
			a.Trusted = node.Trusted && (a.Trusted || j.session.Terms.Labelled)
			if j.step.Hook == acs.ToolCallRequest {
				j.labels[a.Name] = node
			}
		}
		if a.Trusted = a.Trusted && !a.doubted && conflict == nil; a.enters && !isEmpty(a.Content.Value) {
			j.contents = append(j.contents, a.Content)
			taints = taints || !a.Trusted
		}
	}
	j.outcome.receipt.Tainted, j.outcome.receipt.Taints = j.traits.Tainted, taints
	j.outcome.takenIn = true
	if j.step.Hook == acs.MemoryStore {
		j.remember(taints || j.traits.Tainted && !j.session.Terms.Labelled)
	}
	if taints && !j.traits.Tainted {
		j.edit().Tainted = true
	}

	if j.policy.RequiresProvenance() && !j.session.Terms.Labelled && !j.g.config.Observe {
		return &provenanceRequired, nil
	}
	if reused, ok := errors.AsType[*provenance.ConflictError](conflict); ok {
		j.find("provenance_conflict", reused.ID)
		return &objection{"provenance_conflict", clean(fmt.Sprintf("The step is denied because %v. Give new data a new id.", reused), longText)}, nil
	}
	return nil, nil
}

func isEmpty(v acs.Value) bool {
	return slices.Contains([]string{"", `""`, "null", "[]", "{}"}, v.String())
}

func (j *judgement) readLabels(labels []provenance.Label) (map[string]provenance.Node, error) {
	if labels == nil {
		return nil, nil
	}
	nodes, lineage, err := j.session.Graph.Read(j.RequestID, labels, j.policy.Trusts)
	j.change.Lineage, j.labels = lineage, map[string]provenance.Node{}
	if j.session.Graph.Full() {
		j.find("lineage_full", "new labels are untrusted")
	}
	for _, l := range labels[:min(len(labels), maxListed)] {
		j.outcome.receipt.Labels = append(j.outcome.receipt.Labels, auditchain.Label{
			ID: clean(l.ID, shortText), Origin: string(l.Origin), SourceID: clean(l.Source, shortText),
			DerivedFrom: cleanAll(l.Parents), Trusted: nodes[l.ID].Trusted,
		})
	}
	return nodes, err
}

func cleanAll(texts []string) (cleaned []string) {
	for _, text := range texts[:min(len(texts), maxListed)] {
		cleaned = append(cleaned, clean(text, shortText))
	}
	return cleaned
}

// arrivals returns the step's fields, each with the trust of its channel.
func (j *judgement) arrivals() []arrival {
	origin, name := j.channel()
	var document, web bool
	if name != "" {
		document, web = provenance.Reads(name)
	}
	if (origin == provenance.ToolOutput || origin == provenance.Retrieved) && !web && !j.traits.Private && j.step.Hook != acs.MCP {
		j.edit().Private = true
	}
	fields := j.step.Fields
	if j.step.Hook == acs.SessionStart || j.step.Hook == acs.AgentTrigger {
		intent := j.step.Payload.Get("intent")
		fields = []acs.Field{
			{Pointer: "/intent/raw", Value: intent.Get("raw"), Provenance: intent.Get("parser_provenance")},
			{Value: j.step.Payload.Get("trigger_source")},
		}
	}
	// The name may be long, and the fields many.
	trusted, shortName := j.policy.Trusts(cmp.Or(origin, provenance.UserInput), name), clean(name, shortText/2)
	arrivals := make([]arrival, len(fields))
	for i, field := range fields {
		source := provenance.Source{SessionID: j.SessionID, Seq: j.session.Head.Seq + 1, RequestID: j.RequestID, Origin: origin, Name: shortName}
		if field.Pointer == "/intent/raw" && origin == "" {
			source.Origin = provenance.UserInput
		}
		a := arrival{Field: field, enters: source.Origin != "" && !isQuery(field)}
		a.Trusted = a.enters && trusted
		if !field.Provenance.IsZero() {
			if a.label = provenance.ParseLabel(field.Provenance); j.session.Terms.Labelled {
				source.Origin, source.Name = a.label.Origin, cmp.Or(clean(a.label.Source, shortText/2), shortName)
			}
		}
		a.Content.Value, a.Source, a.Document = field.Value, source, document && origin == provenance.ToolOutput
		arrivals[i] = a
	}
	return arrivals
}

// channel returns where the step's content comes from, or no origin if the
// agent made it.
func (j *judgement) channel() (origin provenance.Origin, name string) {
	payload := j.step.Payload
	switch j.step.Hook {
	case acs.UserMessage:
		return provenance.UserInput, ""
	case acs.AgentTrigger:
		return triggerOrigins[payload.Get("trigger_type").Text()], ""
	case acs.ToolCallResult:
		return provenance.ToolOutput, j.step.Tool.Name
	case acs.KnowledgeRetrieval:
		return provenance.Retrieved, payload.Get("source", "name").Text()
	case acs.MemoryContextRetrieval:
		return provenance.Retrieved, payload.Get("memory_store", "name").Text()
	case acs.SubagentStop:
		return provenance.AgentGenerated, "subagent"
	case acs.MCP:
		// A step does not say which way it travels, so all that a server may have sent counts as a server's.
		if method, _ := acs.SplitMCP(j.Method); payload.Get("method").IsZero() || !slices.Contains(mcpClientMethods, method) {
			return provenance.ToolOutput, method
		}
	}
	return "", ""
}

// mcpClientMethods are the requests and notifications that only an MCP client sends.
var mcpClientMethods = []string{
	"initialize", "server/discover", "tools/list", "prompts/list", "prompts/get", "resources/list", "resources/templates/list",
	"resources/read", "resources/subscribe", "resources/unsubscribe", "subscriptions/listen", "completion/complete",
	"logging/setLevel", "notifications/initialized", "notifications/roots/list_changed",
}

var triggerOrigins = map[string]provenance.Origin{
	"user_message": provenance.UserInput, "scheduled": provenance.System, "system": provenance.System,
	"external_event": provenance.External, "a2a_inbound": provenance.A2AInbound,
}

// doubt marks the arrivals that would launder untrusted content: through a
// summary, a memory store or a subagent.
func (j *judgement) doubt(ctx context.Context, arrivals []arrival) (err error) {
	all := false
	switch j.step.Hook {
	case acs.PostCompact:
		all = !j.checkCompaction(arrivals[0].label) && j.traits.Tainted
	case acs.SubagentStop:
		var clean bool
		if clean, all, err = j.hearChild(ctx); clean && len(arrivals) > 0 {
			arrivals[0].enters = false
		}
	case acs.MemoryContextRetrieval:
		err = j.recall(ctx, arrivals)
	}
	for i := range arrivals {
		a := &arrivals[i]
		// What a subagent takes for its user is its parent. The parent's memory,
		// which it shares, already knows which of those words are the user's.
		relayed := j.traits.BornTainted && (a.Source.Origin == provenance.UserInput || a.label.Origin == provenance.UserInput)
		a.doubted, a.enters = a.doubted || all || relayed, a.enters && !relayed
		// An agent wrote it, and may have made a field of what it read in prose.
		a.Document = a.Document || a.doubted || j.step.Hook == acs.SubagentStop || j.step.Hook == acs.AgentTrigger && !a.Trusted
	}
	return err
}

func (j *judgement) lineage() policy.Lineage {
	return policy.Lineage{Key: j.g.lineageKey, Memory: j.memory, Labels: j.labels, Binding: j.session.Terms.Labelled}
}

// noteUntrusted records where the untrusted arguments of a call came from.
func (j *judgement) noteUntrusted(v *policy.Verdict) {
	j.traced = v.Call
	for _, name := range slices.Sorted(maps.Keys(v.Untrusted))[:min(len(v.Untrusted), maxListed)] {
		trace := v.Untrusted[name]
		argument := auditchain.Argument{Name: clean(name, shortText), Steers: trace.Steers, Cited: cleanAll(trace.Cited), Inferred: trace.Inferred}
		if trace.Entry != nil {
			argument.SessionID, argument.Seq = trace.Entry.SessionID, trace.Entry.Seq
		}
		j.outcome.receipt.Untrusted = append(j.outcome.receipt.Untrusted, argument)
	}
}
