package taint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/decide/step"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/provenance"
)

// Unlabelled returns a pointer to the first label that a step's fields lack, or "" (section 7).
func Unlabelled(s *acs.Step) string {
	for _, field := range s.Fields {
		exempt := field.Bare || s.Hook == acs.MemoryContextRetrieval && isQuery(field)
		if !exempt && field.Provenance.IsZero() {
			return fmt.Sprintf("%.200s/provenance", strings.TrimSuffix(field.Pointer, "/value"))
		}
	}
	return ""
}

func isQuery(field acs.Field) bool { return field.Pointer == "/query/value" }

// An arrival is one field of a step on its way into the session.
type arrival struct {
	acs.Field
	provenance.Content
	label    provenance.Label
	external bool // It comes from outside the agent.
	doubted  bool // Guardian knows of untrusted content behind it, whatever its label says.
}

// TakeIn works out the trust of all that a step carries, and notes it.
func (t *Tracker) TakeIn(ctx context.Context, s *step.Step) error {
	arrivals := t.arrivals(s)
	if err := t.doubt(ctx, s, arrivals); err != nil {
		return err
	}
	nodes, conflict := t.readLabels(s, arrivals)
	taints := conflict != nil || s.Receipt.Taints
	for _, node := range nodes {
		taints = taints || !node.Trusted
	}

	for _, a := range arrivals {
		if node, labelled := nodes[a.label.ID]; labelled && !a.Provenance.IsZero() {
			// Only an agent that labels everything is believed. Elsewhere a
			// tool's own output can pose as a label.
			a.Trusted = node.Trusted && (a.Trusted || s.Terms.Labelled)
			if s.Hook == acs.ToolCallRequest {
				t.labels[a.Name] = node
			}
		}
		a.Trusted = a.Trusted && !a.doubted && conflict == nil
		if a.external && !step.IsEmpty(a.Content.Value) {
			t.contents = append(t.contents, a.Content)
			taints = taints || !a.Trusted
		}
	}
	s.Receipt.Tainted, s.Receipt.Taints = t.Tainted, taints
	if s.Hook == acs.MemoryStore {
		noteMemoryWrite(s, taints || t.Tainted && !s.Terms.Labelled)
	}
	t.TakenIn, t.Tainted = true, t.Tainted || taints

	if s.Policy.RequiresProvenance() && !s.Terms.Labelled && !s.Observe {
		return step.Deny("provenance_required",
			"The policy now requires provenance. Send a new handshake with provenance_producer set to deterministic.")
	}
	if reused, ok := errors.AsType[*provenance.ConflictError](conflict); ok {
		s.Find("provenance_conflict", reused.ID)
		return step.Deny("provenance_conflict",
			redact.Long(fmt.Sprintf("The step is denied because %v. Give new data a new id.", reused)))
	}
	return nil
}

// readLabels returns the trust of the step's labels, by id. The error is a conflict between labels.
func (t *Tracker) readLabels(s *step.Step, arrivals []arrival) (map[string]provenance.Node, error) {
	var labels []provenance.Label
	for _, a := range arrivals {
		if !a.Provenance.IsZero() {
			a.label.Doubted = a.label.Doubted || a.doubted
			labels = append(labels, a.label)
		}
	}
	if labels == nil {
		return nil, nil
	}
	nodes, lineage, err := t.graph.Read(s.RequestID, labels, s.Policy.Trusts)
	t.Change.Lineage, t.labels = lineage, map[string]provenance.Node{}
	if t.graph.Full() {
		s.Find("lineage_full", "new labels are untrusted")
	}
	for _, l := range listed(labels) {
		s.Receipt.Labels = append(s.Receipt.Labels, auditchain.Label{
			ID:          redact.Short(l.ID),
			Origin:      string(l.Origin),
			SourceID:    redact.Short(l.Source),
			DerivedFrom: shortAll(l.Parents),
			Trusted:     nodes[l.ID].Trusted,
		})
	}
	return nodes, err
}

// arrivals returns the step's fields, each with the trust of its channel.
func (t *Tracker) arrivals(s *step.Step) []arrival {
	origin, name := channel(s)
	var document, web bool
	if name != "" {
		document, web = provenance.Reads(name)
	}
	if (origin == provenance.ToolOutput || origin == provenance.Retrieved) && !web && s.Hook != acs.MCP {
		t.Private = true
	}
	fields := s.Fields
	if s.Hook == acs.SessionStart || s.Hook == acs.AgentTrigger {
		intent := s.Payload.Get("intent")
		fields = []acs.Field{
			{Pointer: "/intent/raw", Value: intent.Get("raw"), Provenance: intent.Get("parser_provenance")},
			{Value: s.Payload.Get("trigger_source")},
		}
	}
	// The name may be long and the fields many, so it is looked up and masked only once.
	const maxName = redact.ShortText / 2
	trusted, shortName := s.Policy.Trusts(cmp.Or(origin, provenance.UserInput), name), redact.Clean(name, maxName)
	arrivals := make([]arrival, len(fields))
	for i, field := range fields {
		source := provenance.Source{
			SessionID: s.SessionID, Seq: s.Seq(), RequestID: s.RequestID, Origin: origin, Name: shortName,
			Reach: s.Reach,
		}
		if field.Pointer == "/intent/raw" && origin == "" {
			source.Origin = provenance.UserInput
		}
		a := arrival{Field: field, external: source.Origin != "" && !isQuery(field)}
		a.Trusted = a.external && trusted
		if !field.Provenance.IsZero() {
			a.label = provenance.ParseLabel(field.Provenance)
			if s.Terms.Labelled {
				source.Origin, source.Name = a.label.Origin, cmp.Or(redact.Clean(a.label.Source, maxName), shortName)
			}
		}
		a.Content.Value, a.Source, a.Document = field.Value, source, document && origin == provenance.ToolOutput
		arrivals[i] = a
	}
	return arrivals
}

// channel returns where the step's content comes from, or no origin if the agent made it.
func channel(s *step.Step) (origin provenance.Origin, name string) {
	switch s.Hook {
	case acs.UserMessage:
		return provenance.UserInput, ""
	case acs.AgentTrigger:
		return TriggerOrigin(s.Payload), ""
	case acs.ToolCallResult:
		return provenance.ToolOutput, s.Tool.Name
	case acs.KnowledgeRetrieval:
		return provenance.Retrieved, s.Payload.Get("source", "name").Text()
	case acs.MemoryContextRetrieval:
		return provenance.Retrieved, s.Payload.Get("memory_store", "name").Text()
	case acs.SubagentStop:
		return provenance.AgentGenerated, "subagent"
	case acs.MCP:
		// A step does not say which way it travels, so all that a server may have sent counts as a server's.
		method, _ := acs.SplitMCP(s.Method)
		if s.Payload.Get("method").IsZero() || !slices.Contains(mcpClientMethods, method) {
			return provenance.ToolOutput, method
		}
	}
	return "", ""
}

// mcpClientMethods are the requests and notifications that only an MCP client sends.
var mcpClientMethods = []string{
	"initialize", "server/discover", "tools/list", "prompts/list", "prompts/get",
	"resources/list", "resources/templates/list", "resources/read", "resources/subscribe", "resources/unsubscribe",
	"subscriptions/listen", "completion/complete", "logging/setLevel",
	"notifications/initialized", "notifications/roots/list_changed",
}

var triggerOrigins = map[string]provenance.Origin{
	"user_message":   provenance.UserInput,
	"scheduled":      provenance.System,
	"system":         provenance.System,
	"external_event": provenance.External,
	"a2a_inbound":    provenance.A2AInbound,
}

// TriggerOrigin returns where the content of an agentTrigger comes from.
func TriggerOrigin(payload acs.Value) provenance.Origin {
	return triggerOrigins[payload.Get("trigger_type").Text()]
}

// doubt marks the arrivals that would launder untrusted content: through a
// summary, a memory store or a subagent.
func (t *Tracker) doubt(ctx context.Context, s *step.Step, arrivals []arrival) (err error) {
	all := false
	switch {
	case s.Hook == acs.PostCompact:
		all = !t.checkCompaction(s, arrivals[0].label) && t.Tainted
	case s.Hook == acs.MemoryContextRetrieval:
		err = doubtMemoryRead(ctx, s, arrivals)
	case s.Child != nil:
		all = s.Child.MayBeTainted()
		if !all && len(arrivals) > 0 {
			arrivals[0].external = false // The report of a clean subagent is the agent's own work.
		}
	}
	for i := range arrivals {
		a := &arrivals[i]
		// What a subagent takes for its user is its parent. The parent's memory,
		// which it shares, already knows which of those words are the user's.
		fromUser := a.Source.Origin == provenance.UserInput || a.label.Origin == provenance.UserInput
		relayed := s.ParentTainted && fromUser
		a.doubted, a.external = a.doubted || all || relayed, a.external && !relayed
		// An agent wrote it, and may have made a field of what it read in prose.
		byAgent := s.Hook == acs.SubagentStop || s.Hook == acs.AgentTrigger && !a.Trusted
		a.Document = a.Document || a.doubted || byAgent
	}
	return err
}

// NoteCompaction remembers which entries a preCompact names.
func (t *Tracker) NoteCompaction(_ context.Context, s *step.Step) error {
	if s.Hook == acs.PreCompact {
		s.IfAllowed(func() { t.Compacting = setDigest(s.Payload.Get("entries_to_compact")) })
	}
	return nil
}

func setDigest(list acs.Value) string {
	return auditchain.Sum(fmt.Appendf(nil, "%+q", slices.Compact(slices.Sorted(list.Strings())))).String()
}

// checkCompaction reports whether a summary's label is exactly the lineage of what it
// replaces. Real clients are loose with that, so what is amiss is only a finding.
func (t *Tracker) checkCompaction(s *step.Step, summary provenance.Label) (sound bool) {
	entries := s.Payload.Get("entries_compacted")
	if t.Compacting != "" && t.Compacting != setDigest(entries) {
		s.Find("compaction_mismatch", "entries_compacted differs from what preCompact named")
	}
	t.Compacting = ""

	problem, labelled := "", summary.Origin != ""
	switch {
	case !labelled && s.Terms.Labelled:
		problem = "the summary has no provenance"
	case labelled && summary.Origin != provenance.AgentGenerated:
		problem = "the summary's origin must be agent_generated"
	case labelled && !slices.Equal(summary.Parents, t.graph.In(slices.Collect(entries.Strings()))):
		problem = "derived_from must be exactly the provenance ids in entries_compacted"
	}
	sound = problem == ""
	if sound && s.Payload.Get("pre_compact_chain_hash").Text() != s.Head.ChainHash.String() {
		problem = "pre_compact_chain_hash is not the session's head"
	}
	if problem != "" {
		s.Find("lineage_mismatch", problem)
	}
	return sound
}
