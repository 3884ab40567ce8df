// Package elasticsearch writes documents to Elasticsearch and OpenSearch, through the _bulk API.
package elasticsearch

import "github.com/millrace/millrace/flowfile"

// Components returns the family's processors and controller services.
func Components() []*flowfile.Component {
	return []*flowfile.Component{
		ElasticSearchClientServiceImpl,
		PutElasticsearchHttp,
		PutElasticsearchHttpRecord,
		PutElasticsearchJson,
		PutElasticsearchRecord,
	}
}
