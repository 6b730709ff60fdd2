//go:build unix

package faulttest

import (
	"cmp"
	"flag"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/pgtest"
	"github.com/guardian/guardian/internal/testkit/storetest"
)

var (
	kills = flag.Int("kills", 4, "how often each test that kills a Guardian does so, on each store")
	seed  = flag.Uint64("seed", 0, "the seed of the kills' moments (default: a new one)")
)

func newRandom(t *testing.T) *rand.Rand {
	seed := cmp.Or(*seed, rand.Uint64())
	t.Logf("-kills %d -seed %d", *kills, seed)
	return rand.New(rand.NewPCG(seed, 0))
}

func sleepUpTo(random *rand.Rand, most time.Duration) {
	time.Sleep(time.Duration(random.Int64N(int64(most))))
}

func TestKillUnderLoad(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		random := newRandom(t)
		l := startLoad(newCluster(t, product, at, at.URL, 2), everyTool...)
		for range *kills {
			r := l.replicas[random.IntN(len(l.replicas))]
			start := time.Now()
			await(t, r.name+" to be at work", func() bool {
				return slices.ContainsFunc(l.since(start), func(c call) bool { return c.to == r && c.decided() })
			})
			sleepUpTo(random, 500*time.Millisecond)
			r.kill()
			if random.IntN(4) == 0 { // and again, as it starts
				r.launch()
				sleepUpTo(random, 200*time.Millisecond)
				r.kill()
			}
			r.launch()
			r.awaitListening()
		}
		l.check()
	})
}

// The first start makes the schema and the keys.
func TestKillAtFirstStart(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		random, start := newRandom(t), time.Now()
		newCluster(t, product, at, at.URL, 1).replicas[0].kill()
		usual := time.Since(start)
		for range *kills {
			if at.Dir = t.TempDir(); at.URL != "" {
				pgtest.Exec(t, at.URL, `DROP SCHEMA guardian CASCADE`)
			}
			c := launchCluster(t, product, at, at.URL, 1)
			r := c.replicas[0]
			sleepUpTo(random, usual)
			r.kill()
			r.launch()
			r.awaitListening()
			c.run("send", "--url", r.serving.Load().ACS, "--tool", "note")
			r.kill()
		}
	})
}
