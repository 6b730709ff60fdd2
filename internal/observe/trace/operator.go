package trace

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/guardian/guardian/internal/observe"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/auditchain"
)

// ReportOperators reports the acts in the stream of operators that no replica has reported yet.
//
// They come from the store, and not through [Sinks.Observe], because most are recorded by
// a command in a process of its own. Each is claimed by one replica that has a sink.
func (s *Sinks) ReportOperators(ctx context.Context, from *store.Store, stream string) error {
	if len(s.queues) == 0 {
		return nil
	}
	rows, err := from.ClaimUnreported(ctx, stream, maxQueued/16)
	for _, row := range rows {
		receipt, unreadable := row.Read()
		if unreadable != nil {
			err = errors.Join(err, unreadable)
			continue
		}
		for _, q := range s.queues {
			q.put(&observe.Event{Start: receipt.Time, Receipt: receipt})
		}
	}
	return err
}

func (r *report) byOperator() bool { return r.receipt.Kind == auditchain.KindOperator }

// operatorFacts describes an operator's act.
func (r *report) operatorFacts() facts {
	f := facts{"guardian.record.seq": r.receipt.Seq}
	f.setText("guardian.operator.action", r.receipt.Method)
	f.setText("guardian.operator.name", cmp.Or(r.receipt.Approver, r.receipt.UserID))
	f.setText("guardian.operator.target", r.receipt.Target)
	f.setText("guardian.operator.reason", r.receipt.Reasoning)
	f.setText("guardian.key_id", r.receipt.KeyID)
	f.setText("guardian.tool", r.receipt.Tool)
	f.setText("guardian.policy_version", r.receipt.PolicyVersion)
	if r.receipt.ReasonCodes != nil {
		f.set("guardian.reason_codes", r.receipt.ReasonCodes)
	}
	return f
}

var entityManagement = class{3004, "Entity Management", "Identity & Access Management"}

// operatorEvent returns the OCSF event of an act. Its entity is what the act changed.
func (r *report) operatorEvent(f facts) object {
	a := activity{entityManagement, 3, "Update"}
	switch r.receipt.Method {
	case "keys/add", "keys/import", "tokens/add":
		a = activity{entityManagement, 1, "Create"}
	case "keys/revoke", "tokens/revoke", "audit/prune":
		a = activity{entityManagement, 4, "Delete"}
	}
	event := r.event(a, r.Start, f)
	kind, _, _ := strings.Cut(f.text("guardian.operator.action"), "/")
	event["entity"] = object{"type": kind, "name": cmp.Or(f.text("guardian.operator.target"), kind)}
	event["status_id"], event["status"] = 1, "Success"
	if name := f.text("guardian.operator.name"); name != "" {
		event["actor"] = object{"user": object{"name": name}}
	}
	return event
}
