//go:build unix

package faulttest

import (
	"cmp"
	"flag"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/store/storetest"
)

var (
	kills = flag.Int("kills", 4, "how often TestKill kills a Guardian under load, on each store")
	seed  = flag.Uint64("seed", 0, "the seed of the moments at which it does (default: a new one)")
)

func TestKill(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		seed := cmp.Or(*seed, rand.Uint64())
		t.Logf("-kills %d -seed %d", *kills, seed)
		random := rand.New(rand.NewPCG(seed, 0))
		sleepUpTo := func(most time.Duration) { time.Sleep(time.Duration(random.Int64N(int64(most)))) }

		l := startLoad(newCluster(t, product, at, at.URL, 2), everyTool...)
		for range *kills {
			r := l.replicas[random.IntN(len(l.replicas))]
			sleepUpTo(500 * time.Millisecond)
			r.kill()
			if random.IntN(4) == 0 { // and again, as it starts
				r.launch()
				sleepUpTo(200 * time.Millisecond)
				r.kill()
			}
			r.launch()
			r.awaitListening()
		}
		l.check()
	})
}
