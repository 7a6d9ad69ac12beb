"""BM25 and dense search on Elasticsearch: one index per tenant, one entry per passage."""

from knowledge.index.elasticsearch.search import ElasticsearchIndex

__all__ = ["ElasticsearchIndex"]
