package taint

import (
	"context"
	"fmt"
	"slices"

	"github.com/guardian/guardian/internal/decide/step"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/provenance"
)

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
