package published

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/guardian/guardian/conformance/internal/drive"
	"github.com/guardian/guardian/pkg/acs"
)

// A staging turns a situation into a case. Tools get names under "conformance.",
// by which the test policy knows what the situation's own policy would say.
type staging struct {
	drive.Case
	situation acs.Value
	prefix    string // of a tool's name
	turn      string
	clock     time.Time         // the Guardian's, in the situation
	variables map[string]string // by the id that each stands for
}

// staged judges a situation by sending the Guardian the traffic that it describes.
func staged(ctx context.Context, t *drive.Target, situation acs.Value) (Verdict, error) {
	requests := []acs.Value{situation}
	if steps := situation.Get("steps"); !steps.IsZero() {
		requests = drive.Elements(steps)
	}
	if requests == nil {
		return Verdict{}, drive.NotRun("it has no steps")
	}
	if err := cmp.Or(checkShape(situation, situationShape, ""), checkOneKey(requests)); err != nil {
		return Verdict{}, err
	}
	s := &staging{situation: situation, prefix: "conformance.", variables: references(requests)}
	s.Control = []drive.Step{{Tool: "conformance.allow"}}
	if err := s.setUp(requests[0].Get("request")); err != nil {
		return Verdict{}, err
	}
	first := len(slices.DeleteFunc(slices.Clone(s.Steps), func(step drive.Step) bool { return step.Approve }))
	for _, request := range requests {
		if err := s.add(request.Get("request"), request.Get("signature_state").Text()); err != nil {
			return Verdict{}, err
		}
	}
	answers, err := t.Run(ctx, over(t.Link.Transport(), s.Case))
	if err != nil {
		return Verdict{}, err
	}
	return verdictOf(answers[first:]), nil
}

// verdictOf returns the first error among answers, else the first decision that
// holds a step back, else allow.
func verdictOf(answers []drive.Answer) Verdict {
	if i := slices.IndexFunc(answers, func(a drive.Answer) bool { return a.Get("result").IsZero() }); i >= 0 {
		return Verdict{Code: answers[i].Code(), exchange: answers[i].Exchange}
	}
	if i := slices.IndexFunc(answers, drive.Answer.Held); i >= 0 {
		return Verdict{decided: true, exchange: answers[i].Exchange}
	}
	last := answers[len(answers)-1]
	return Verdict{Allowed: true, decided: last.Decision() != "", exchange: last.Exchange}
}

func decision(d acs.Decision) *drive.Expect { return &drive.Expect{Decision: acs.Quote(string(d))} }

// setUp adds the steps that bring about the situation's circumstances.
func (s *staging) setUp(request acs.Value) error {
	in := s.situation
	for _, state := range []acs.Value{in.Get("identity_chain_state"), in.Get("approval", "state")} {
		if !state.IsZero() && state.Text() != "VALID" {
			const reason = "ACS has no way to put an identity or an approval in the state "
			return drive.NotApplicable(reason + state.String())
		}
	}
	if clock := in.Get("guardian_clock"); !clock.IsZero() {
		var err error
		s.clock, err = time.Parse(time.RFC3339, clock.Text())
		if err != nil {
			return drive.NotRun("its guardian_clock is not a time")
		}
	}
	if policy := in.Get("policy"); !policy.IsZero() {
		s.Policy = true
		if policy.Get("budget", "max_calls_per_turn").IsZero() {
			return drive.NotRun("the runner can stage no policy but a budget of calls in a turn")
		}
	}
	switch mapped := in.Get("policy_verdict_before_mapping", "decision").Text(); mapped {
	case "":
	case "allow", "ask", "escalate":
		s.Policy, s.prefix = true, s.prefix+strings.Replace(mapped, "escalate", "ask", 1)+"."
	default:
		return drive.NotRun("the runner cannot have the policy say " + mapped + " to any tool")
	}
	if in.Get("approver_capability").Text() == "none" {
		s.Metadata = drive.JSON(drive.Object{"platform": "codex"})
	}
	approval := in.Get("approval", "issued_for")
	if !approval.IsZero() {
		s.Policy, s.prefix = true, "conformance.ask."
	} else if !in.Get("approval").IsZero() {
		return drive.NotRun("it does not say what its approval was issued for")
	}

	// addAllowed adds a step of the request's agent and session that the test policy allows.
	addAllowed := func(hook acs.Hook, payload acs.Value) {
		agent := acs.Value{}.With("agent_id", request.Get("metadata", "agent_id"))
		s.Steps = append(s.Steps, drive.Step{
			Method: hook.Method(), Payload: payload,
			Session: sessionLabel(request), Metadata: agent, Assume: decision(acs.Allow),
		})
	}
	if intent := in.Get("intent"); !intent.IsZero() {
		var parsed []drive.Object
		for _, tool := range intent.Get("parsed").Elements() {
			if tool.Kind() != acs.String {
				return drive.NotRun("the runner can stage no Intent but a list of tools")
			}
			parsed = append(parsed, drive.Object{"tool": s.prefix + tool.Text()})
		}
		intent = intent.With("parsed", drive.JSON(parsed)).
			With("parser_provenance", intent.Get("parser_provenance").With("provenance_id", acs.Quote("intent")))
		addAllowed(acs.SessionStart, acs.Value{}.With("intent", intent).With("policy_mode", intent.Get("scope_mode")))
	}
	if content := in.Get("observed_content"); !content.IsZero() {
		result := acs.Value{}.With("value", content.Get("text")).With("source_id", content.Get("source_id"))
		payload := drive.Object{"query": drive.Object{"value": "records"}, "results": []acs.Value{result}}
		addAllowed(acs.KnowledgeRetrieval, drive.JSON(payload))
	}
	if !approval.IsZero() {
		asked := request.With("metadata", request.Get("metadata").With("agent_id", approval.Get("agent_id"))).
			With("params", acs.Value{}.With("tool", request.Get("params", "tool").With("name", approval.Get("tool"))))
		step := s.step(asked.With("request_id", acs.Value{}))
		step.Expect = decision(acs.Ask)
		// A session belongs to one agent, so another's approval was given in a session of its own.
		if approval.Get("agent_id") != request.Get("metadata", "agent_id") {
			step.Session = "the approval's session"
		}
		s.Steps = append(s.Steps, step, drive.Step{Approve: true})
	}
	return nil
}

// signings maps a situation's signature_state to the way of signing that brings it about.
var signings = map[string]drive.Signing{
	"": drive.SignWell, "VALID": drive.SignWell, "INVALID": drive.SignInverted,
	"ABSENT": drive.SignNot, "COVERS_SUBSET": drive.SignNoPayload,
}

func (s *staging) add(request acs.Value, signatureState string) error {
	step := s.step(request)
	signing, known := signings[cmp.Or(signatureState, s.situation.Get("signature_state").Text())]
	if !known || step.Method == "" || step.Payload.IsZero() {
		return drive.NotRun("the runner cannot make a request out of its description")
	}
	step.Sign = signing
	if err := s.date(&step, request.Get("timestamp")); err != nil {
		return err
	}

	if budget := s.situation.Get("policy", "budget"); !budget.IsZero() {
		step.RequestID = "" // these steps share one, but are not meant as replays
		if turn := request.Get("metadata", "turn_id"); turn.String() != s.turn {
			s.turn = turn.String()
			s.Steps = append(s.Steps, drive.Step{
				Method: acs.TurnStart.Method(), Session: step.Session, Metadata: step.Metadata,
				Payload: acs.Value{}.With("turn_id", turn).With("triggered_by", acs.Quote("user_message")),
			})
		}
		if request.Get("params", "tool", "name") == budget.Get("tool") {
			limit := acs.Value{}.With("value", budget.Get("max_calls_per_turn"))
			arguments := step.Payload.Get("arguments").With("max_calls_per_turn", limit)
			step.Payload = step.Payload.With("arguments", arguments)
		}
	}
	s.Steps = append(s.Steps, step)
	return nil
}

// resigned judges a situation that holds a real request, signed with a secret
// that the Guardian does not have. It sends that request anew, signed in the
// same way with the Guardian's own secrets. Any decision means that it verified.
func resigned(ctx context.Context, t *drive.Target, situation acs.Value) (Verdict, error) {
	request, signer := situation.Get("request"), situation.Get("signer_derivation")
	named, signedWith := request.Get("params", "signature", "key_id").Text(), signer.Get("secret_key_id").Text()
	secrets := situation.Get("verifier", "secret_hex")
	if err := checkShape(request, envelopeShape, "/request"); err != nil {
		return Verdict{}, err
	}
	step := drive.Step{
		Method:        request.Get("method").Text(),
		Payload:       request.Get("params", "payload"),
		Metadata:      request.Get("params", "metadata").With("session_id", acs.Value{}),
		Nonce:         request.Get("params", "nonce").Text(),
		Key:           acs.HMACSHA256,
		Derive:        derivation(signer, request),
		BeforeSigning: acs.Value{}.With("/params/acs_version", request.Get("params", "acs_version")),
	}

	// The derivation is only believed if it gives the published signature.
	secret, _ := hex.DecodeString(secrets.Get(cmp.Or(signedWith, named)).Text())
	mac, err := step.Derive.MAC(secret, request)
	if err != nil || base64.StdEncoding.EncodeToString(mac) != request.Get("params", "signature", "value").Text() {
		step.Derive, step.Sign = nil, drive.SignInverted
	}
	configured := texts(situation.Get("verifier", "configured_key_ids"))
	switch {
	case !slices.Contains(configured, named):
		if slices.ContainsFunc(t.Keys, func(k drive.Key) bool { return k.ID() == named }) {
			named += "-unknown"
		}
		step.AfterSigning = acs.Value{}.With("/params/signature/key_id", acs.Quote(named))
	case signedWith != "" && signedWith != named:
		step.Derive, step.Sign = nil, drive.SignAsImpostor
	case len(configured) > 1:
		step.Key = drive.SecondKey
	}

	answers, err := t.Run(ctx, &drive.Case{Steps: []drive.Step{step}})
	if err != nil {
		return Verdict{}, err
	}
	return Verdict{Allowed: answers[0].Decision() != "", Code: answers[0].Code(), exchange: answers[0].Exchange}, nil
}

// derivation returns how a request's key was made, for any session.
func derivation(signer, request acs.Value) *drive.Derivation {
	if signer.IsZero() {
		return &drive.Derivation{Info: "${session}"}
	}
	general := strings.NewReplacer(request.Get("params", "metadata", "session_id").Text(), "${session}").Replace
	salt, _ := hex.DecodeString(signer.Get("salt_hex").Text())
	return &drive.Derivation{
		None: signer.Get("kdf").Text() == "none", Length: max(int(signer.Get("length").Float()), 0),
		Salt: general(string(salt)), Info: general(signer.Get("info_utf8").Text()),
	}
}
