// Package repository holds all that Millrace keeps on disk: queues, content, small values and provenance.
//
// Changes are made in memory, under one lock that the caller shares, and one writer persists consistent cuts of
// them. Methods that say "locked" need that lock; the others must be called without it.
package repository

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// FormatVersion is the version of the data directory's layout.
const FormatVersion = 1

const (
	databaseFile  = "millrace.db"
	contentDir    = "content"
	provenanceDir = "provenance"
)

var (
	// ErrInUse means that another process has the data directory open.
	ErrInUse = errors.New("another Millrace process is using it")
	// ErrDamaged means that stored data fails its checks. Nothing is ever reset.
	ErrDamaged = errors.New("stored data is damaged")
	// ErrClosed is the result of waiting on a repository that has been closed.
	ErrClosed = errors.New("the data directory is closed")
)

// Options configures a repository. Only Dir is needed.
type Options struct {
	Dir string
	// Key encrypts secrets. Without one, a key file is made in Dir.
	Key string
	// NoNewKey refuses a directory whose key is neither given nor in it.
	NoNewKey bool
	// NoSync skips fsync, for data that is thrown away.
	NoSync bool
	// ProvenanceAge and ProvenanceSize bound provenance. They default to 30 days and 1 GB.
	ProvenanceAge  time.Duration
	ProvenanceSize int64
	// Fault is called before each named disk operation and can make it fail.
	Fault func(operation string) error
	// DiskSpace replaces the measurement of the disk's free and total bytes.
	DiskSpace func() (free, total uint64)
}

// Repository is an open data directory.
type Repository struct {
	sync.Mutex
	// BeforeCut, if set, runs under the lock just before a cut is taken, to stage last values.
	BeforeCut func()

	options    Options
	db         *bolt.DB
	identity   identity
	secrets    secrets
	disk       diskGauge
	provenance *Provenance

	lastID, idStep atomic.Uint64
	sharedIdentity atomic.Pointer[identity]

	queues     map[string]*Queue
	blobs      map[uint64]*blob
	freshBytes int64
	cuts       cutter
	backups    int     // under way
	spared     []*blob // content that only those still need
}

// Open opens a data directory, creating it if need be.
func Open(options Options) (*Repository, error) {
	r := &Repository{options: options, queues: map[string]*Queue{}, blobs: map[uint64]*blob{}}
	if err := r.open(); err != nil {
		if r.db != nil {
			_ = r.db.Close() // the first error is the one to report
		}
		return nil, fmt.Errorf("data directory %s: %w", options.Dir, err)
	}
	r.startCutter()
	return r, nil
}

func (r *Repository) open() (err error) {
	for _, dir := range []string{contentDir, provenanceDir} {
		if err := os.MkdirAll(r.path(dir), 0o700); err != nil {
			return err
		}
	}
	if err := r.createDatabase(); err != nil {
		return err
	}
	// bbolt reports some damage by panicking, or by reading past the end of its map.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %s: %v", ErrDamaged, databaseFile, cause)
		}
	}()
	r.db, err = r.openDatabase(r.path(databaseFile))
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return ErrInUse
	case errors.Is(err, bolterrors.ErrInvalid), errors.Is(err, bolterrors.ErrChecksum):
		return fmt.Errorf("%w: %s: %w", ErrDamaged, databaseFile, err)
	case err != nil:
		return err
	}
	if err := r.db.View(r.recover); err != nil {
		return err
	}
	if err := r.openSecrets(); err != nil {
		return err
	}
	if err := r.sweepContent(); err != nil {
		return err
	}
	r.sweepBackupDrafts()
	r.provenance, err = openProvenance(r)
	return err
}

func (r *Repository) openDatabase(path string) (*bolt.DB, error) {
	var opened os.FileInfo
	db, err := bolt.Open(path, 0o600, &bolt.Options{
		Timeout: 100 * time.Millisecond, PageSize: 16 << 10, FreelistType: bolt.FreelistMapType,
		NoSync: r.options.NoSync, NoGrowSync: r.options.NoSync,
		OpenFile: func(name string, flag int, mode os.FileMode) (*os.File, error) {
			file, err := os.OpenFile(name, flag, mode)
			if err == nil && opened == nil {
				opened, _ = file.Stat()      // without it, the check below fails
				_ = r.fault("lock database") // only a moment for tests to act in
			}
			return file, err
		},
	})
	if err != nil {
		return nil, err
	}
	// The process that had the lock may have put a smaller file in this one's place as it closed.
	if current, _ := os.Stat(path); !os.SameFile(opened, current) {
		return nil, errors.Join(ErrInUse, db.Close())
	}
	return db, nil
}

// Close persists all that has been committed and releases the directory. It returns the error that stopped the
// repository, if one did.
func (r *Repository) Close() error {
	first, err := r.stopCutter()
	if !first {
		return nil
	}
	err = errors.Join(err, r.provenance.close())
	if err == nil {
		err = r.shrinkDatabase()
	}
	return errors.Join(err, r.db.Close())
}

// Dir is the data directory.
func (r *Repository) Dir() string { return r.options.Dir }

// Provenance is the event log.
func (r *Repository) Provenance() *Provenance { return r.provenance }

// NextID returns a number that this data directory has never used. It needs no lock.
func (r *Repository) NextID() uint64 { return r.lastID.Add(r.idStep.Load()) }

func (r *Repository) path(parts ...string) string {
	return filepath.Join(append([]string{r.options.Dir}, parts...)...)
}

func (r *Repository) fault(operation string) error {
	if r.options.Fault == nil {
		return nil
	}
	return r.options.Fault(operation)
}
