package guardian

import (
	"context"
	"fmt"
	"slices"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/provenance"
)

// maxTurns is how many turns are kept open. Some clients never end theirs.
const maxTurns = 8

// checkTurn follows turns and compactions. Real clients are loose with both, so
// what is amiss is a finding, for a policy to weigh.
func (j *judgement) checkTurn(context.Context) (*objection, error) {
	open, claimed := j.traits.Turns, clean(j.Metadata.Get("turn_id").Text(), shortText)
	switch id := clean(j.step.Payload.Get("turn_id").Text(), shortText); j.step.Hook {
	case acs.TurnStart:
		// A turn that is refused is closed too, with denied_at_start.
		j.edit().Turns = append(slices.Clone(open[max(len(open)+1-maxTurns, 0):]), id)
	case acs.TurnEnd:
		if !slices.Contains(open, id) || claimed != id {
			j.find("turn_mismatch", "turn_id must be that of an open turn, in the payload and the metadata")
		}
		j.edit().Turns = slices.DeleteFunc(slices.Clone(open), func(other string) bool { return other == id })
	case acs.PreCompact:
		j.ifAllowed(func() { j.edit().Compacting = setDigest(j.step.Payload.Get("entries_to_compact")) })
	case acs.SessionStart, acs.SessionEnd:
	default:
		if len(open) > 0 && !slices.Contains(open, claimed) {
			j.find("turn_mismatch", "metadata.turn_id is not that of an open turn")
		}
	}
	return nil, nil
}

func setDigest(list acs.Value) string {
	return auditchain.Sum(fmt.Appendf(nil, "%+q", slices.Compact(slices.Sorted(list.Strings())))).String()
}

// checkCompaction reports whether a summary's label is exactly the lineage of
// what it replaces.
func (j *judgement) checkCompaction(summary provenance.Label) (sound bool) {
	payload := j.step.Payload
	entries := payload.Get("entries_compacted")
	if announced := j.traits.Compacting; announced != "" {
		if j.edit().Compacting = ""; announced != setDigest(entries) {
			j.find("compaction_mismatch", "entries_compacted differs from what preCompact named")
		}
	}
	problem := ""
	switch labelled := summary.Origin != ""; {
	case !labelled && j.session.Terms.Labelled:
		problem = "the summary has no provenance"
	case labelled && summary.Origin != provenance.AgentGenerated:
		problem = "the summary's origin must be agent_generated"
	case labelled && !slices.Equal(summary.Parents, j.session.Graph.In(slices.Collect(entries.Strings()))):
		problem = "derived_from must be exactly the provenance ids in entries_compacted"
	}
	sound = problem == ""
	if sound && payload.Get("pre_compact_chain_hash").Text() != j.session.Head.ChainHash.String() {
		problem = "pre_compact_chain_hash is not the session's head"
	}
	if problem != "" {
		j.find("lineage_mismatch", problem)
	}
	return sound
}
