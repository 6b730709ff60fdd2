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
	lastInit atomic.Pointer[policy.Set] // It is the last policy whose rules were given series.

	decisions, matches, findings, refusals, effects *prometheus.CounterVec
	drops, overloads, evictions, taskFailures       *prometheus.CounterVec

	latency        *prometheus.HistogramVec
	commit         prometheus.Observer
	reloadFailures prometheus.Counter
}

// buckets are in seconds, from a quick disk's commit to past the time that agents wait.
var buckets = []float64{.00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5}

// New returns metrics that have counted nothing. inForce returns the policy in force, and is
// called only for a scrape.
func New(inForce func() *policy.Set) *Metrics {
	m := &Metrics{registry: prometheus.NewRegistry(), inForce: inForce}
	m.registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		policyInfo(inForce),
	)
	add := promauto.With(m.registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return add.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, labels ...string) *prometheus.HistogramVec {
		return add.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
	}
	m.decisions = counter("guardian_decisions_total",
		"Steps decided, with the first rule and reason code behind each.", "hook", "decision", "rule", "reason")
	m.matches = counter("guardian_rule_matches_total",
		"Rules that fired, whether or not they decided.", "rule", "decision", "mode")
	m.findings = counter("guardian_findings_total", "Irregularities found in steps and effects.", "code")
	m.effects = counter("guardian_effects_total", "Effects that sinks reported, each counted once.", "sink")
	m.refusals = counter("guardian_refusals_total", "Requests answered with an error.", "code", "reason")
	m.overloads = counter("guardian_overloads_total",
		"Authentic requests that were turned away, by the limit that they met.", "limit")
	m.taskFailures = counter("guardian_background_failures_total", "Rounds of background work that failed.", "task")
	m.evictions = counter("guardian_connections_evicted_total",
		"Connections that were closed to make a place for others.", "listener")
	m.drops = counter("guardian_trace_dropped_total", "Reports that a trace sink lost.", "sink")
	m.reloadFailures = counter("guardian_policy_reload_failures_total",
		"Reloads after which the last good policy stayed.").WithLabelValues()
	m.latency = histogram("guardian_decision_duration_seconds",
		"Time from a step's arrival to its signed answer.", "hook")
	m.commit = histogram("guardian_commit_duration_seconds",
		"Time that a request waited for its record to be stored.").WithLabelValues()
	m.initFailures()
	return m
}

// Handler returns the page that Prometheus scrapes.
func (m *Metrics) Handler() http.Handler {
	page := promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if set := m.inForce(); set != m.lastInit.Load() {
			m.initRuleFailures(set)
			m.lastInit.Store(set)
		}
		page.ServeHTTP(w, r)
	})
}

// Observe is an [observe.Observer].
func (m *Metrics) Observe(e *observe.Event) {
	if e.Commit > 0 {
		m.commit.Observe(e.Commit.Seconds())
	}
	decision := e.Decision()
	code, reason := e.Refusal()
	switch {
	case decision != "":
		m.countDecision(e, decision)
	case code != 0:
		m.refusals.WithLabelValues(strconv.Itoa(int(code)), reason).Inc()
	case e.Receipt != nil && e.Receipt.Kind == auditchain.KindEffect:
		m.effects.WithLabelValues(e.Receipt.Effect.Sink).Inc()
		m.countFindings(e.Receipt)
	}
}

func (m *Metrics) countDecision(e *observe.Event, decision acs.Decision) {
	receipt := e.Receipt
	if receipt == nil {
		hook := cmp.Or(acs.HookOf(e.Request.Method), unknownHook)
		receipt = &auditchain.Receipt{Hook: hook, ReasonCodes: []string{"not_recorded"}}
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
	decisive := func(r auditchain.Rule) bool { return !r.Shadow && r.Decision == ruled }
	if i := slices.IndexFunc(receipt.Rules, decisive); i >= 0 {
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
	m.countFindings(receipt)
}

func (m *Metrics) countFindings(receipt *auditchain.Receipt) {
	for _, finding := range receipt.Findings {
		m.findings.WithLabelValues(finding.Code).Inc()
	}
}

// Overloaded counts an authentic request that met a limit.
func (m *Metrics) Overloaded(limit string) { m.overloads.WithLabelValues(limit).Inc() }

// Evicted returns a function that counts a connection that a listener closed for another.
func (m *Metrics) Evicted(listener string) func() { return m.evictions.WithLabelValues(listener).Inc }

// Failures returns a function that counts a failed round of a background task.
func (m *Metrics) Failures(task string) func() { return m.taskFailures.WithLabelValues(task).Inc }

// ReloadFailed counts a policy that could not be put in force.
func (m *Metrics) ReloadFailed() { m.reloadFailures.Inc() }

// Dropped counts reports that a trace sink lost.
func (m *Metrics) Dropped(sink string, n int) { m.drops.WithLabelValues(sink).Add(float64(n)) }

// A policyInfo asks for the version at each scrape, so that there is always exactly one.
type policyInfo func() *policy.Set

var policyInfoDesc = prometheus.NewDesc("guardian_policy_info", "The policy in force.", []string{"version"}, nil)

func (policyInfo) Describe(to chan<- *prometheus.Desc) { to <- policyInfoDesc }

func (inForce policyInfo) Collect(to chan<- prometheus.Metric) {
	to <- prometheus.MustNewConstMetric(policyInfoDesc, prometheus.GaugeValue, 1, inForce().Version())
}
