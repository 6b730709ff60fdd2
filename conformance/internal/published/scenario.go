package published

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/guardian/guardian/conformance/internal/drive"
	"github.com/guardian/guardian/pkg/acs"
)

// A Verdict is the outcome of a scenario's situation, in the corpus's terms.
type Verdict struct {
	Allowed bool
	Code    acs.Code // of a refusal, if it has one

	byRecord bool           // the runner's verifier gave it, not the Guardian
	decided  bool           // the Guardian answered with a decision, not an error
	exchange drive.Exchange // the request and the answer that it rests on
}

// CodeName returns the name of the code in section 17.1, or "".
func (v Verdict) CodeName() string { return acs.Errorf(v.Code, "", "").Message }

func (v Verdict) String() string {
	switch {
	case v.Allowed:
		return "allow"
	case v.Code == 0:
		return "deny"
	}
	return fmt.Sprintf("deny with %s (%d)", cmp.Or(v.CodeName(), "the code"), v.Code)
}

// A kind is one of the sorts of situation that the runner can stage.
type kind struct {
	required []string // the members that a situation of this kind has
	optional []string // the only others that it may have
	judge    judgeFunc
}

type judgeFunc func(ctx context.Context, t *drive.Target, situation acs.Value) (Verdict, error)

var list = strings.Fields

var kinds = []kind{
	{list("request"), drive.Names(situationShape, "steps"), staged},
	{list("steps"), drive.Names(situationShape, "request"), staged},
	{list("request verifier"), list("signer_derivation signed_input signed_input_sha256 preFix"), resigned},

	{list("request response observed_agent"), list("response_signed_input"), record(answeredUnderKey)},
	{list("request guardian_session_records guardian_audit_record"), list("guardian_decision"),
		record(referenceRecorded)},
	{list("record"), nil, record(keyIDOpaque)},
	{list("context_entry profile"), nil, record(entryComplete)},
	{list("context_entry witnessed_heads"), list("profile response_signature"), record(sealFollowsHeads)},
	{list("context_entry guardian_response signature_covers"), nil, record(headSigned)},
	{list("context_entry guardian_response key_id_resolves_to signed_with"), list("profile signed_by"),
		record(signerKnown)},
}

// outOfReach holds the members that show a situation to be about something else
// than a Guardian's answer.
var outOfReach = []struct{ member, reason string }{
	{"mandate_state", "ACS has no way to tell a Guardian that a mandate was revoked"},
	{"hooks_fired", "it judges whether a framework sends its hooks"},
	{"provenance_producer", "it judges how a framework makes provenance, which the wire does not show"},
	{"observed_disposition", "it judges whether an agent applies the decision that it got"},
	{"guardian_response", "it judges what an agent does with an answer, or without one"},
}

// Judge stages the situation in a scenario's payload, and returns what came of
// it. The error is as for [drive.Target.Run].
func Judge(ctx context.Context, t *drive.Target, situation acs.Value) (Verdict, error) {
	members := drive.Names(situation)
	for _, k := range kinds {
		if subset(k.required, members) && subset(members, slices.Concat(k.required, k.optional)) {
			return k.judge(ctx, t, situation)
		}
	}
	for _, out := range outOfReach {
		if slices.Contains(members, out.member) {
			return Verdict{}, drive.NotApplicable(out.reason)
		}
	}
	madeOf := cmp.Or(strings.Join(members, ", "), "nothing")
	return Verdict{}, drive.NotRun("the runner cannot stage a situation made of " + madeOf)
}

func subset(few, many []string) bool {
	return !slices.ContainsFunc(few, func(item string) bool { return !slices.Contains(many, item) })
}

type scenario struct {
	ID           string    `json:"id"`
	Family       string    `json:"family"`
	Requirements []string  `json:"requirements"`
	Situation    acs.Value `json:"payload"`
	Expected     struct {
		Verdict string `json:"verdict"`
		Name    string `json:"code"`
	} `json:"expected"`
}

func readScenario(set string, data []byte) (Test, error) {
	s := new(scenario)
	if err := json.Unmarshal(data, s); err != nil {
		return Test{}, err
	}
	if !slices.Contains([]string{"allow", "deny", "unmeasurable"}, s.Expected.Verdict) {
		return Test{}, errors.New("expected.verdict must be allow, deny or unmeasurable")
	}
	title := strings.TrimSpace(fmt.Sprintf("%s: %s %s", s.Family, s.Expected.Verdict, s.Expected.Name))
	about := &drive.Case{ID: s.ID, Title: title, Level: drive.Must, Clause: strings.Join(s.Requirements, ", ")}
	return Test{set, about, s.run}, nil
}

func (s *scenario) run(ctx context.Context, t *drive.Target) (remark Remark, err error) {
	got, err := Judge(ctx, t, s.Situation)
	if err != nil {
		return Remark{}, err
	}
	if got.byRecord {
		remark = Remark{NoGuardian, "the runner's verifier judged this record; the Guardian had no part in it"}
	}
	wanted := s.Expected
	sameSide := got.Allowed == (wanted.Verdict == "allow")
	switch {
	case wanted.Verdict == "unmeasurable":
		return Remark{}, drive.NotApplicable("the corpus holds that it cannot be measured")
	case sameSide && (wanted.Name == "" || wanted.Name == got.CodeName()):
		return remark, nil
	case sameSide && got.decided && wanted.Name == "CAPABILITY_NOT_NEGOTIATED":
		return Remark{OtherAnswer, "it was refused by a decision; the corpus wants CAPABILITY_NOT_NEGOTIATED, " +
			"which section 17.1 keeps for methods and profiles"}, nil
	case !sameSide && got.decided && !t.KnownPolicy && (!got.Allowed || !s.Situation.Get("intent").IsZero()):
		return Remark{}, drive.NeedsPolicy
	}
	problem := fmt.Sprintf("want %s, got %s", strings.TrimSpace(wanted.Verdict+" "+wanted.Name), got)
	return remark, &drive.Failure{Problem: problem, Exchange: got.exchange}
}
