//go:build unix

package faulttest

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/pgtest"
	"github.com/guardian/guardian/internal/testkit/storetest"
	"github.com/guardian/guardian/pkg/acs"
)

// Each case loses only the very last thing that was stored.
func TestRestoreThatLostARecordHalts(t *testing.T) {
	t.Parallel()
	for name, last := range map[string]func(*story, *replica){
		"an approval is used":         func(s *story, r *replica) { s.want(r, "refund", acs.Allow) },
		"a plain step":                func(s *story, r *replica) { s.want(r, "note", acs.Allow) },
		"a token is revoked, stopped": func(s *story, r *replica) { r.stop(); s.run("tokens", "revoke", "ann") },
		"a key is revoked, stopped": func(s *story, r *replica) {
			r.stop()
			s.run("keys", "revoke", "--force", "other")
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachStory(t, func(_ *testing.T, s *story) {
				backup := s.backUp()
				last(s, s.replicas[0])
				s.killAll()
				s.restore(backup)
				s.startAll()
				s.wantLoss()
			})
		})
	}
}

func TestAcceptanceCoversOneLossOnly(t *testing.T) {
	eachStory(t, func(t *testing.T, s *story) {
		if out := s.run("accept-loss"); !strings.Contains(out, "nothing to accept") {
			t.Errorf("with no loss: %s", out)
		}
		first := s.backUp()
		loseAStep := func(backup string) {
			s.wantServed()
			s.killAll()
			s.restore(backup)
			s.startAll()
			s.killAll() // a restart is no acceptance
			s.startAll()
			s.wantLoss()
		}
		loseAStep(first)
		s.killAll()
		s.startAll()
		loseAStep(s.backUp())
		loseAStep(first) // which loses the acceptances too
	})
}

func TestRestoreThatLostNothingIsServed(t *testing.T) {
	eachStory(t, func(_ *testing.T, s *story) {
		r, old := s.replicas[0], s.backUp()
		s.want(r, "refund", acs.Allow)
		whole := s.backUp()
		r.stop()
		s.restore(old)
		s.startAll()
		s.wantHalted("state_lost", "accept-loss")

		s.restore(whole) // beneath the running replica
		await(s.t, "the newer backup to be served", r.ready)
		s.want(r, "refund", acs.Ask)
		s.killAll()
		s.at.Dir = s.copyFolder()
		r.env = s.env(s.at.URL)
		s.startAll()
		s.wantServed()
	})
}

func TestRevocationDuringAHaltIsNotLostToANewerBackup(t *testing.T) {
	eachStory(t, func(_ *testing.T, s *story) {
		old := s.backUp()
		s.wantServed()
		whole := s.backUp()
		s.restore(old)
		s.wantHalted("state_lost", "accept-loss")
		s.run("tokens", "revoke", "ann")
		s.killAll()
		s.restore(whole)
		s.startAll()
		s.wantLoss()
	})
}

func TestRestoreBeneathARunningReplicaHalts(t *testing.T) {
	eachStory(t, func(_ *testing.T, s *story) {
		backup := s.backUp()
		s.want(s.replicas[0], "refund", acs.Allow)
		s.restore(backup)
		s.wantLoss()
	})
}

func TestEmptyStoreHalts(t *testing.T) {
	eachStory(t, func(t *testing.T, s *story) {
		s.killAll()
		if s.shell(s.at.Dir, `rm -f guardian.db*`); s.at.URL != "" {
			pgtest.Exec(t, s.at.URL, `DROP SCHEMA guardian CASCADE`)
		}
		s.startAll()
		s.wantLoss()
	})
}

// The data folder is restored too, so only the checkpoints know more than the store.
func TestKeptCheckpointsShowALoss(t *testing.T) {
	eachStory(t, func(t *testing.T, s *story) {
		r, kept := s.replicas[0], t.TempDir()
		r.env = append(r.env, "GUARDIAN_CHECKPOINT_DIR="+kept)
		r.flags = []string{"--checkpoint-interval", "1h"}
		restoreAll := func(backup string) {
			r.stop() // it seals, and keeps the checkpoint
			s.restore(backup)
			s.shell(s.at.Dir, `rm *.mark`)
			s.startAll()
		}
		s.killAll()
		s.startAll()
		s.wantServed()
		restoreAll(s.backUp()) // it lacks the last seal, but no record

		for _, steps := range []int{9, 1} { // the second loss ends below the first one's checkpoint
			backup := s.backUp()
			for range steps {
				s.wantServed()
			}
			restoreAll(backup)
			s.wantLoss()
			restoreAll(s.backUp())
			s.wantServed()
		}
	})
}

func TestReplicaThatWasDownNeedsNoSecondAcceptance(t *testing.T) {
	t.Parallel()
	at := store.Location{Dir: t.TempDir(), URL: pgtest.URL(t)}
	s := startStory(newCluster(t, product, at, at.URL, 1))
	other, backup := s.addReplica(s.copyFolder(), at.URL), s.backUp()
	s.wantServed()
	s.killAll()
	s.restore(backup)
	s.replicas = s.replicas[:1]
	s.startAll()
	s.wantLoss()
	s.replicas = []*replica{other}
	s.startAll()
	s.wantServed()
}

func TestCommandFromAnotherMachineIsMissed(t *testing.T) {
	t.Parallel()
	at := store.Location{Dir: t.TempDir(), URL: pgtest.URL(t)}
	s := startStory(newCluster(t, product, at, at.URL, 1))
	backup, elsewhere := s.backUp(), filepath.Join(t.TempDir(), "none")
	s.run("tokens", "revoke", "ann", "--data-dir", elsewhere)
	s.replicas[0].stop()
	s.restore(backup)
	s.startAll()
	s.wantHalted("state_lost", "accept-loss")

	s.run("tokens", "revoke", "ann", "--data-dir", elsewhere)
	s.run("accept-loss", "--data-dir", elsewhere)
	s.wantServed()
	if status := s.adminStatus(s.replicas[0]); status != http.StatusUnauthorized {
		t.Errorf("a token that was revoked during the halt got %d", status)
	}
	if _, err := os.Stat(elsewhere); err == nil {
		t.Error("a command made a data folder")
	}
}

func TestCommandOnAnotherStoreHaltsNeither(t *testing.T) {
	t.Parallel()
	var both []*story
	for range 2 {
		at := store.Location{Dir: t.TempDir(), URL: pgtest.URL(t)}
		both = append(both, startStory(newCluster(t, product, at, at.URL, 1)))
	}
	both[0].run("tokens", "add", "bob", "--role", "auditor", "--database-url", both[1].at.URL)
	both[0].run("migrate", "--database-url", "")
	both[0].shell("", `! guardian tokens add bob --role auditor --database-url=`) // No server would see it.
	both[0].shell("", `! guardian accept-loss`, "GUARDIAN_DATABASE_URL="+both[1].at.URL)
	for _, s := range both {
		s.killAll()
		s.startAll()
		s.wantServed()
	}
}

func TestNewerSchemaHalts(t *testing.T) {
	eachStory(t, func(t *testing.T, s *story) {
		storetest.Exec(t, s.sql(), `INSERT INTO migrations SELECT max(version) + 1 FROM migrations`)
		s.wantHalted("schema_newer", "upgrades Guardian")
	})
}

func TestSQLiteFilesChangeBeneathARunningReplica(t *testing.T) {
	t.Parallel()
	for script, loses := range map[string]bool{
		`rm guardian.db*`:             true,
		`rm guardian.db; sleep 2`:     true,
		`rm guardian.db* sqlite.mark`: true,
		`mv "$BACKUP" guardian.db`:    true,
		`cp "$BACKUP" guardian.db`:    true,
		`: > guardian.db`:             true,
		`: > guardian.db-wal`:         true,

		`rm guardian.db-wal`: false,
		`rm guardian.db-shm`: false,
		`touch guardian.db`:  false,
		`mv guardian.db away; sleep 1; mv away guardian.db`: false,
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			s := startStory(newCluster(t, product, store.Location{Dir: t.TempDir()}, "", 1))
			r, backup := s.replicas[0], s.backUp()
			s.want(r, "spend", acs.Allow)
			r.stop() // so that the main file is newer than the backup too
			s.startAll()
			s.want(r, "refund", acs.Allow)
			s.shell(s.at.Dir, script, "BACKUP="+backup)
			if loses {
				s.wantLoss()
			} else {
				await(t, "the files to be served", r.ready)
				s.want(r, "refund", acs.Ask)
			}
			s.want(r, "pay", acs.Allow)
			s.killAll()
			s.startAll()
			s.want(r, "pay", acs.Deny, "idempotency_duplicate")
			s.run("audit", "verify")
		})
	}
}

// A crash leaves the write-ahead log behind, and the operator replaces only the main file.
func TestSQLiteIsRestoredBesideTheLogOfACrash(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ backUp, restore string }{
		"a copy":      {`cp guardian.db backup`, `cp backup guardian.db`},
		"VACUUM INTO": {`cp "$VACUUMED" backup`, `mv backup guardian.db`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startStory(newCluster(t, product, store.Location{Dir: t.TempDir()}, "", 1))
			r := s.replicas[0]
			r.stop()
			s.shell(s.at.Dir, test.backUp, "VACUUMED="+s.backUp())
			s.startAll()
			for range 10 {
				s.want(r, "note", acs.Allow)
			}
			s.want(r, "pay", acs.Allow)
			r.stop()
			s.startAll()
			s.want(r, "note", acs.Allow)
			s.killAll()
			s.shell(s.at.Dir, test.restore)
			s.startAll()
			s.wantLoss()
		})
	}
}

func TestSQLiteLogIsRemovedUnderLoad(t *testing.T) {
	t.Parallel()
	l := startLoad(newCluster(t, product, store.Location{Dir: t.TempDir()}, "", 2), everyTool...)
	for range 3 {
		l.shell(l.at.Dir, `rm guardian.db-wal`)
		l.awaitService()
	}
	l.check()
}
