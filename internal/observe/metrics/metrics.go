// Package metrics counts what a Guardian does, for Prometheus.
//
// Every label's value is Guardian's own word or the policy's. None is an
// agent's, so agents can neither write on the page nor make it grow.
package metrics

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/guardian/guardian/internal/observe"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/policy"
)

// Metrics are the metrics of one Guardian.
type Metrics struct {
	registry *prometheus.Registry
	inForce  func() *policy.Set
	started  atomic.Pointer[policy.Set] // the last policy whose rules were given series

	decisions, matches, findings, refusals, drops, effects, overloads, evictions, chores *prometheus.CounterVec

	latency        *prometheus.HistogramVec
	commit         prometheus.Histogram
	reloadFailures prometheus.Counter
}

// seconds run from a quick disk's commit to past the time that agents wait.
var seconds = []float64{.00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5}

// New returns metrics that have counted nothing. The function returns the
// policy in force, and is called only for a scrape.
func New(inForce func() *policy.Set) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), policyInfo{
		prometheus.NewDesc("guardian_policy_info", "The policy in force.", []string{"version"}, nil), inForce,
	})
	add := promauto.With(registry)
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return add.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	m := &Metrics{
		registry:  registry,
		inForce:   inForce,
		decisions: counters("guardian_decisions_total", "Steps decided, with the first rule and reason code behind each.", "hook", "decision", "rule", "reason"),
		matches:   counters("guardian_rule_matches_total", "Rules that fired, whether or not they decided.", "rule", "decision", "mode"),
		findings:  counters("guardian_findings_total", "Irregularities found in steps and effects.", "code"),
		effects:   counters("guardian_effects_total", "Effects that sinks reported, each counted once.", "sink"),
		refusals:  counters("guardian_refusals_total", "Requests answered with an error.", "code", "reason"),
		overloads: counters("guardian_overloads_total", "Authentic requests that were turned away, by the limit that they met.", "limit"),
		chores:    counters("guardian_background_failures_total", "Rounds of background work that failed.", "task"),
		evictions: counters("guardian_connections_evicted_total", "Connections that were closed to make a place for others.", "listener"),
		drops:     counters("guardian_trace_dropped_total", "Reports that a trace sink lost.", "sink"),
		latency: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "guardian_decision_duration_seconds", Help: "Time from a step's arrival to its signed answer.", Buckets: seconds,
		}, []string{"hook"}),
		commit: add.NewHistogram(prometheus.HistogramOpts{
			Name: "guardian_commit_duration_seconds", Help: "Time that a request waited for its record to be stored.", Buckets: seconds,
		}),
		reloadFailures: add.NewCounter(prometheus.CounterOpts{
			Name: "guardian_policy_reload_failures_total", Help: "Reloads after which the last good policy stayed.",
		}),
	}
	m.startFailures()
	return m
}

// Handler returns the page that Prometheus scrapes.
func (m *Metrics) Handler() http.Handler {
	page := promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if set := m.inForce(); set != m.started.Load() {
			m.startRuleFailures(set)
			m.started.Store(set)
		}
		page.ServeHTTP(w, r)
	})
}

// Observe is a [observe.Observer].
func (m *Metrics) Observe(e *observe.Event) {
	if e.Commit > 0 {
		m.commit.Observe(e.Commit.Seconds())
	}
	if decision := e.Decision(); decision != "" {
		m.decided(e, decision)
	} else if code, reason := e.Refusal(); code != 0 {
		m.refusals.WithLabelValues(strconv.Itoa(int(code)), reason).Inc()
	} else if r := e.Receipt; r != nil && r.Kind == auditchain.KindEffect {
		m.effects.WithLabelValues(r.Effect.Sink).Inc()
		for _, finding := range r.Findings {
			m.findings.WithLabelValues(finding.Code).Inc()
		}
	}
}

func (m *Metrics) decided(e *observe.Event, decision acs.Decision) {
	receipt := e.Receipt
	if receipt == nil {
		receipt = &auditchain.Receipt{Hook: cmp.Or(acs.HookOf(e.Request.Method), unknownHook), ReasonCodes: []string{"not_recorded"}}
	}
	var rule, reason string
	if len(receipt.ReasonCodes) > 0 {
		reason = receipt.ReasonCodes[0]
	}
	// A rule that fails denies, even at a hook where the answer must then be allow.
	ruled := decision
	if slices.Contains(ruleFailures, reason) {
		ruled = acs.Deny
	}
	if i := slices.IndexFunc(receipt.Rules, func(r auditchain.Rule) bool { return !r.Shadow && r.Decision == ruled }); i >= 0 {
		rule = receipt.Rules[i].Name()
	}
	m.decisions.WithLabelValues(string(receipt.Hook), string(decision), rule, reason).Inc()
	m.latency.WithLabelValues(string(receipt.Hook)).Observe(e.Took.Seconds())

	for _, rule := range receipt.Rules {
		mode := "enforce"
		if rule.Shadow {
			mode = "shadow"
		}
		m.matches.WithLabelValues(rule.Name(), string(rule.Decision), mode).Inc()
	}
	for _, finding := range receipt.Findings {
		m.findings.WithLabelValues(finding.Code).Inc()
	}
}

// Overloaded counts an authentic request that met a limit.
func (m *Metrics) Overloaded(limit string) { m.overloads.WithLabelValues(limit).Inc() }

// Evicted returns a function that counts a connection that a listener closed for another.
func (m *Metrics) Evicted(listener string) func() { return m.evictions.WithLabelValues(listener).Inc }

// Failures returns a function that counts a failed round of a background task.
func (m *Metrics) Failures(task string) func() { return m.chores.WithLabelValues(task).Inc }

// ReloadFailed counts a policy that could not be put in force.
func (m *Metrics) ReloadFailed() { m.reloadFailures.Inc() }

// Dropped counts reports that a trace sink lost.
func (m *Metrics) Dropped(sink string, n int) { m.drops.WithLabelValues(sink).Add(float64(n)) }

// policyInfo asks for the version at each scrape, so there is always exactly one.
type policyInfo struct {
	desc    *prometheus.Desc
	inForce func() *policy.Set
}

func (p policyInfo) Describe(to chan<- *prometheus.Desc) { to <- p.desc }

func (p policyInfo) Collect(to chan<- prometheus.Metric) {
	to <- prometheus.MustNewConstMetric(p.desc, prometheus.GaugeValue, 1, p.inForce().Version())
}
