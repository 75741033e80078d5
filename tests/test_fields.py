"""Gaussian fields against dense algebra, and PPCA against scikit-learn."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.decomposition import PCA
from test_gaussians import conditioned

import sepset as ss


@pytest.mark.parametrize("seed", range(5))
def test_a_field_equals_its_dense_form(seed):
    random = np.random.default_rng(seed)
    roots = (
        np.eye(30) + random.normal(size=(30, 30)) * (random.random((30, 30)) < 0.05)
    ) * random.uniform(0.1, 9, 30)
    precision, mean = roots.T @ roots + np.eye(30), random.normal(size=30)
    values = np.where(random.random(30) < 0.3, random.normal(size=30), np.nan)
    field = pickle.loads(pickle.dumps(ss.GaussianField(precision, mean)))
    means, covariance, log = conditioned(mean, np.linalg.inv(precision), values)
    result = field.marginals(evidence=values)
    np.testing.assert_allclose(
        [result.mean, result.variance], [means, covariance.diagonal()], atol=1e-10
    )
    np.testing.assert_allclose(
        field.joint([4, 2, 9], values).covariance, covariance[np.ix_(*[[4, 2, 9]] * 2)], atol=1e-10
    )
    assert (result.log_evidence, field.log_determinant()) == pytest.approx(
        (log, np.linalg.slogdet(precision)[1])
    )
    np.testing.assert_allclose(field.sample(20_000, values, 0).cov(), covariance, atol=0.04)
    assert len(field.graph.edges) == np.count_nonzero(np.triu(precision, 1))


@pytest.mark.parametrize("step", [3, 119])
def test_a_plane_is_filled_in_from_its_border(step):
    plane = np.add.outer(np.arange(120.0), 2 * np.arange(120))
    survey = np.full(plane.shape, np.nan)
    survey[[0, -1]], survey[:, [0, -1]], survey[::step, ::step] = (
        plane[[0, -1]],
        plane[:, [0, -1]],
        plane[::step, ::step],
    )
    np.testing.assert_allclose(
        ss.GaussianField.grid(plane.shape).marginals(evidence=survey).mean, plane, atol=1e-8
    )


@pytest.mark.parametrize("pairs", [1, 6000])  # the larger is sized up before it is factorised
def test_a_singular_precision_is_refused_at_any_size(pairs):
    matrix = sparse.block_diag([sparse.csr_array([[1.0, -1], [-1, 1]])] * pairs)
    with pytest.raises(ss.ModelError, match="the precision is singular"):
        ss.GaussianField(matrix).log_determinant()


def test_a_bad_precision_is_refused():
    for matrix, cause in (([[1, 2], [2, 1]], "positive definite"), ([[2, 1], [0, 2]], "symmetric")):
        with pytest.raises(ss.ModelError, match=cause):
            ss.GaussianField(matrix)
    with pytest.raises(ss.ModelError, match="nothing fixes the level"):
        ss.GaussianField.grid((3, 3)).marginals()


def low_rank(rows, size, noise=0.5):
    random = np.random.default_rng(0)
    return random.normal(size=(rows, 2)) @ random.normal(size=(2, size)) + random.normal(
        7, noise, (rows, size)
    )


@pytest.mark.parametrize(
    ("rows", "size", "noise"), [(300, 6, 0.5), (300, 6, 1e-7), (400, 250, 1), (900, 850, 1)]
)
def test_ppca_matches_scikit_learn(rows, size, noise):
    data = low_rank(rows, size, noise)
    ours = ss.PPCA(2).fit(data)
    # Shrinking the data by this much undoes scikit-learn's N - 1.
    peer = PCA(2, svd_solver="full").fit(
        data.mean(0) + (data - data.mean(0)) * (1 - 1 / rows) ** 0.5
    )
    assert ours.noise_variance_ == pytest.approx(peer.noise_variance_, rel=1e-6, abs=0)
    np.testing.assert_allclose(ours.components_, peer.components_, atol=1e-7)
    if noise > 0.1:
        assert ours.score(data) == pytest.approx(peer.score(data))


def test_ppca_on_more_columns_than_rows_counts_the_zero_eigenvalues():
    data = low_rank(20, 50)
    assert ss.PPCA(2).fit(data).noise_variance_ == pytest.approx(
        np.linalg.eigvalsh(np.cov(data.T, ddof=0))[:-2].mean()
    )


def test_ppca_with_gaps_equals_its_network():
    whole = low_rank(500, 8)
    data = np.where(np.random.default_rng(1).random(whole.shape) < 0.2, np.nan, whole)
    model = ss.PPCA(2).fit(data)
    assert model.noise_variance_ == pytest.approx(0.25, abs=0.02)
    assert model.score(data) > ss.PPCA(2).fit(whole).score(data)
    result = model.network(500).marginals(evidence={"x": data})
    np.testing.assert_allclose(result["z"].mean, model.transform(data), atol=1e-9)
    np.testing.assert_allclose(result["x"].mean, model.impute(data), atol=1e-9)
    assert result.log_evidence == pytest.approx(500 * model.score(data))
    np.testing.assert_allclose(np.cov(model.sample(50_000, 0).T), model.get_covariance(), atol=0.1)


@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="reads Linux's page counts")
def test_factorising_again_and_again_keeps_no_memory():
    pages = []
    for _ in range(12):
        ss.GaussianField.grid((150, 150), ridge=0.1).log_determinant()
        pages.append(int(Path("/proc/self/statm").read_text().split()[0]))
    assert np.median(np.diff(pages)) < 1000
