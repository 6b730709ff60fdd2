package hook

import (
	"cmp"
	"context"
	"slices"

	"github.com/guardian/guardian/pkg/acs"
)

// starts returns the subagent that a start event is about, and its type; or
// for a session, "" and its source.
func (e *event) starts() (subagent, about string) {
	if e.kind == sessionStart {
		return "", cmp.Or(e.field("source"), "startup")
	}
	return cmp.Or(e.subagent, "unnamed"), cmp.Or(e.field("agent_type"), e.field("subagent_type"), "subagent")
}

// start announces a session or a subagent. Hosts start those whatever they are
// told, so a denial is noted, and holds for all that comes from them.
func (x *exchange) start(ctx context.Context, subagent, about string) (verdict, error) {
	e := x.event
	hook, payload := acs.SessionStart, object{"platform_context": object{"host_session_id": e.session, "source": about}}
	if subagent != "" {
		hook, payload = acs.SubagentStart, object{
			"subagent_session_id": e.id("subagent", subagent),
			"parent_session_id":   x.guardian.SessionID,
			"parent_step_id":      e.id("turn", e.turn),
			"intent_derivation":   "inherit_full",
			"subagent_descriptor": object{"agent_name": about},
		}
	}
	v, err := x.step(ctx, hook, payload)
	if err != nil {
		return v, err
	}
	if v.allows() {
		x.dir.take(e.id("barred", subagent))
	} else if err := x.dir.put(e.id("barred", subagent), v.reason); err != nil {
		return v, err
	}
	x.dir.take(e.id("undecided", subagent))
	return v, nil
}

// admitted returns the verdict on the start of the event's session and
// subagent. It asks again about one that got no decision at the time.
func (x *exchange) admitted(ctx context.Context) (verdict, error) {
	e := x.event
	for _, subagent := range slices.Compact([]string{"", e.subagent}) {
		if about := x.dir.get(e.id("undecided", subagent)); about != "" {
			if v, err := x.start(ctx, subagent, about); err != nil || !v.allows() {
				return v, err
			}
		} else if reason := x.dir.get(e.id("barred", subagent)); reason != "" {
			return denied(reason), nil
		}
	}
	return allowed, nil
}
