package published

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/conformance/internal/drive"
	"github.com/guardian/guardian/pkg/acs"
)

type wireSuite struct {
	Name     string           `json:"suite"`
	AgentID  string           `json:"agent_id"`
	Metadata acs.Value        `json:"metadata"`
	RPCID    string           `json:"jsonrpc_id"`
	Cases    []jsontext.Value `json:"cases"`
}

func readWireCases(data []byte) (tests []Test, err error) {
	var suite wireSuite
	if err := json.Unmarshal(data, &suite); err != nil {
		return nil, err
	}
	for i, text := range suite.Cases {
		c := &drive.Case{Verbatim: true, AgentID: suite.AgentID, Metadata: suite.Metadata}
		c.SameIDs = suite.RPCID == "equal to request_id"
		// To pass over an expectation that is not understood would be to pass the case.
		if err := cmp.Or(json.Unmarshal(text, c, json.RejectUnknownMembers(true)), c.Check()); err != nil {
			return nil, fmt.Errorf("case %d: %w", i+1, err)
		}
		suite.adapt(c)
		tests = append(tests, Test{suite.Name, c, func(ctx context.Context, t *drive.Target) (Remark, error) {
			answers, err := t.Run(ctx, over(t.Link.Transport(), *c))
			return explain(c, answers, err)
		}})
	}
	return tests, nil
}

// adapt spells out what the published format leaves to its driver.
func (s *wireSuite) adapt(c *drive.Case) {
	switch c.Level {
	case "", "control", drive.Must:
		c.Level = drive.Must
	case drive.Should:
	default:
		c.Level = drive.May
	}

	// Some suites leave out the handshake. It is supplied, unless the case has its
	// own or is about the lack of one.
	first := cmp.Or(c.Steps[0].Expect, &drive.Expect{})
	c.Open = drive.OpenByHello
	if first.Error.Text() == "any" || acs.Code(first.Error.Float()) == acs.CodeCapabilityNotNegotiated ||
		slices.ContainsFunc(c.Steps, func(step drive.Step) bool { return step.Method == acs.MethodHello }) ||
		!slices.ContainsFunc(c.Steps, func(step drive.Step) bool { return step.Method != acs.MethodPing }) {
		c.Open = drive.OpenNot
	}

	for i := range c.Steps {
		step := &c.Steps[i]
		step.Expect = cmp.Or(step.Expect, &drive.Expect{})
		step.Expect.HTTPSuccess = s.Name == "external-guardian" // its source checks this, and its file cannot say so
		// Which decision a step gets is up to a policy, which the suite assumes.
		if e := step.Expect; step.Method != acs.MethodPing && !e.Decision.IsZero() && e.Decision.Text() != "any" {
			step.Assume = &drive.Expect{Decision: e.Decision, ReasonCode: e.ReasonCode, Has: e.Has}
			e.Decision, e.ReasonCode, e.Has = acs.Quote("any"), "", nil
		}
	}
}

// over returns a case that was written for HTTP as it is meant on a transport.
func over(transport string, c drive.Case) *drive.Case {
	swapped := map[string]string{transport: "http", "http": transport}
	swap := func(offered string) string { return cmp.Or(swapped[offered], offered) }
	c.Steps = slices.Clone(c.Steps)
	for i := range c.Steps {
		if step := &c.Steps[i]; step.Method == acs.MethodHello && !step.Payload.IsZero() {
			offered := step.Payload.Get("transports_supported")
			step.Payload = step.Payload.With("transports_supported", offered.Rewrite(swap))
		}
	}
	return &c
}

// explain says where a case asks for more than the standard does.
func explain(c *drive.Case, answers []drive.Answer, err error) (Remark, error) {
	if len(answers) == 0 {
		return Remark{}, err
	}
	answered := slices.DeleteFunc(slices.Clone(c.Steps), func(step drive.Step) bool { return step.Restart })
	step, answer := answered[min(len(answers), len(answered))-1], answers[len(answers)-1]
	failure, failed := errors.AsType[*drive.Failure](err)
	e := step.Expect
	isList := strings.HasPrefix(strings.TrimSpace(string(answer.Answer)), "[")
	wanted, accepted := texts(e.ServerHello.Get("profiles_accepted")), texts(answer.Get("result", "profiles_accepted"))
	acceptsMore := !e.ServerHello.Get("profiles_accepted").IsZero() && subset(wanted, accepted) &&
		!subset(accepted, wanted) && subset(accepted, texts(step.Payload.Get("profiles_supported")))
	wantsInvalidHello := step.Method == acs.MethodHello && acs.Code(e.Error.Float()) == acs.CodeInvalidRequest
	switch {
	case err == nil && step.Raw.Kind() == acs.Array && isList:
		return Remark{OtherAnswer, "the answer came in a list, since the Guardian supports batches (section 3)"}, nil
	case !failed || failure.Basic:
	case acceptsMore:
		return Remark{}, drive.NotApplicable(
			"it assumes a Guardian with fewer profiles, but section 4 lets one accept all that are offered")
	case e.Chain == drive.ChainRecomputed:
		return Remark{Text: "the case assumes one layout of chain entries, and section 8.1 admits others"}, err
	case wantsInvalidHello && answer.Code() == acs.CodeInvalidParams:
		return Remark{Text: "section 17 admits this code too"}, err
	}
	return Remark{}, err
}

// texts returns the strings in a list.
func texts(list acs.Value) []string { return slices.Collect(list.Strings()) }
