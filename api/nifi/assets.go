package nifi

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrace/millrace/api/internal/route"
	"github.com/millrace/millrace/internal/asset"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/repository"
)

const largestAsset = 1 << 30

// assetFile is a file that belongs to a parameter context. A parameter that refers to it has its path as its value.
type assetFile struct{ id, name, path string }

func (s *server) addAssetRoutes() {
	const path = " /parameter-contexts/{id}/assets"
	s.addFor(flow.KindParameterContext, route.Viewer, "GET"+path, (*call).listAssets)
	s.addFor(flow.KindParameterContext, route.Admin, "POST"+path, (*call).storeAsset)
	s.addFor(flow.KindParameterContext, route.Admin, "DELETE"+path+"/{asset}", (*call).deleteAsset)
	s.addFor(flow.KindParameterContext, route.Admin, "GET"+path+"/{asset}", func(c *call, context flow.Entry) (object, error) {
		found, err := c.findAsset(context.ID, c.r.PathValue("asset"))
		if err != nil {
			return nil, err
		}
		file, err := os.Open(found.path)
		if err != nil {
			return nil, err
		}
		return c.download(found.name, file)
	})
}

func (s *server) assetFolder(contextID string) string {
	return asset.Folder(s.engine.Repository().Dir(), contextID)
}

func (s *server) assetNamed(contextID, name string) assetFile {
	return assetFile{asset.Digest(contextID + "/" + name), name, filepath.Join(s.assetFolder(contextID), name)}
}

func (s *server) assetsOf(contextID string) (assets []assetFile, err error) {
	files, err := os.ReadDir(s.assetFolder(contextID))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, file := range files {
		if !strings.HasPrefix(file.Name(), ".") {
			assets = append(assets, s.assetNamed(contextID, file.Name()))
		}
	}
	return assets, err
}

func (s *server) findAsset(contextID, id string) (assetFile, error) {
	assets, err := s.assetsOf(contextID)
	if at := slices.IndexFunc(assets, func(a assetFile) bool { return a.id == id }); at >= 0 {
		return assets[at], nil
	}
	return assetFile{}, cmp.Or(err, notFound("the parameter context has no asset with the id %q", id))
}

func (a assetFile) describe() (object, error) {
	file, err := os.Open(a.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	digest := sha256.New()
	_, err = io.Copy(digest, file)
	return object{"asset": object{"id": a.id, "name": a.name, "digest": hex.EncodeToString(digest.Sum(nil)), "missingContent": false}}, err
}

func (c *call) listAssets(context flow.Entry) (object, error) {
	assets, err := c.assetsOf(context.ID)
	described := make([]object, len(assets))
	for i := 0; i < len(assets) && err == nil; i++ {
		described[i], err = assets[i].describe()
	}
	return object{"assets": described}, err
}

func (c *call) storeAsset(context flow.Entry) (object, error) {
	if c.engine.Clustered() {
		return nil, conflict("a cluster does not copy assets between its nodes; put the file at the same path on each, and give the parameter that path")
	}
	name := c.r.Header.Get("Filename")
	if !repository.IsAssetName(name) {
		return nil, badRequest("the Filename header must be a file's name, of up to %d bytes, without a folder, a comma or a leading dot", repository.LongestAssetName)
	}
	stored := c.assetNamed(context.ID, name)
	if err := os.MkdirAll(filepath.Dir(stored.path), 0o700); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(filepath.Dir(stored.path), asset.DraftPattern)
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name()) // gone once it is renamed
	_, err = io.Copy(file, http.MaxBytesReader(c.w, c.r.Body, largestAsset))
	_, ofDisk := errors.AsType[*fs.PathError](err)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); err != nil && !ofDisk && !tooLarge {
		err = badRequest("read the asset: %w", err)
	}
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return nil, err
	}
	if err := os.Rename(file.Name(), stored.path); err != nil {
		return nil, err
	}
	if err := c.engine.Repository().SyncAssets(filepath.Dir(stored.path)); err != nil {
		return nil, err
	}
	return stored.describe()
}

func (c *call) deleteAsset(entry flow.Entry) (object, error) {
	found, err := c.findAsset(entry.ID, c.r.PathValue("asset"))
	if err != nil {
		return nil, err
	}
	for _, p := range entry.Component.(*flow.ParameterContext).Parameters {
		if p.Value != nil && strings.Contains(*p.Value+",", found.path+",") {
			return nil, conflict("the parameter %q refers to the asset %q", p.Name, found.name)
		}
	}
	reply, err := found.describe()
	return reply, cmp.Or(err, os.Remove(found.path))
}

func (s *server) assetPaths(context *flow.ParameterContext, references []reference) (string, error) {
	var paths []string
	for _, wanted := range references {
		found, err := s.findAsset(context.ID, wanted.ID)
		if err != nil {
			return "", err
		}
		paths = append(paths, found.path)
	}
	return strings.Join(paths, ","), nil
}

// referencedAssets is nil for a parameter that refers to none.
func (s *server) referencedAssets(context *flow.ParameterContext, p *flow.Parameter) any {
	folder := s.assetFolder(context.ID) + string(filepath.Separator)
	if p.Value == nil || p.Sensitive || !strings.HasPrefix(*p.Value, folder) {
		return nil
	}
	return each(strings.Split(strings.ReplaceAll(*p.Value, folder, ""), ","), func(name string) object {
		return object{"id": s.assetNamed(context.ID, name).id, "name": name}
	})
}
