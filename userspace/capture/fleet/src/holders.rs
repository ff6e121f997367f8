//! The pods and jobs that hold a GPU or a partition.
//!
//! A GPU can be shared, and a series can have only one value for each label. So a series is
//! labelled with what all holders have in common, which for two containers of one pod is the pod.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// A container of a Kubernetes pod.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Container {
    /// The namespace of the pod.
    pub namespace: String,
    /// The name of the pod.
    pub pod: String,
    /// The name of the container.
    pub name: String,
}

/// A job of Slurm's, or one that `gpmu job start` was told of.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Job {
    /// The job's id.
    pub id: String,
    /// The name of the job's user, or the user's number if that has no name.
    pub user: Option<String>,
}

/// All who hold one partition.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Holders {
    /// The containers to which the kubelet has given the partition.
    pub containers: BTreeSet<Container>,
    /// The jobs that were started on the partition, or that have a process on it. No two have the
    /// same id.
    pub jobs: Vec<Job>,
}

/// What some holders have in common.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Owner<'a> {
    /// The namespace of the pod.
    pub namespace: Option<&'a str>,
    /// The name of the pod.
    pub pod: Option<&'a str>,
    /// The name of the container.
    pub container: Option<&'a str>,
    /// The job's id.
    pub job_id: Option<&'a str>,
    /// The job's user.
    pub job_user: Option<&'a str>,
}

impl Holders {
    /// Returns whether nobody holds the partition.
    pub fn is_empty(&self) -> bool {
        self.containers.is_empty() && self.jobs.is_empty()
    }

    /// Adds a job. If one with its id is there already, that only gains a user if it has none.
    pub(crate) fn add_job(&mut self, job: &Job) {
        match self.jobs.iter_mut().find(|known| known.id == job.id) {
            Some(known) if known.user.is_none() => known.user.clone_from(&job.user),
            Some(_) => {}
            None => self.jobs.push(job.clone()),
        }
    }

    /// Returns each holder by itself.
    pub fn each(&self) -> impl Iterator<Item = Owner<'_>> {
        let containers = self.containers.iter().map(Owner::of_container);
        containers.chain(self.jobs.iter().map(Owner::of_job))
    }

    /// Returns what all the holders have in common.
    pub fn owner(&self) -> Owner<'_> {
        let container = Owner::common(self.containers.iter().map(Owner::of_container));
        let job = Owner::common(self.jobs.iter().map(Owner::of_job));
        container.with_job_of(job)
    }
}

impl<'a> Owner<'a> {
    fn of_container(container: &'a Container) -> Self {
        Self {
            namespace: Some(&container.namespace),
            pod: Some(&container.pod),
            container: Some(&container.name),
            ..Self::default()
        }
    }

    pub(crate) fn of_job(job: &'a Job) -> Self {
        Self {
            job_id: Some(&job.id),
            job_user: job.user.as_deref(),
            ..Self::default()
        }
    }

    /// Keeps the container, and takes the job from `other`.
    pub(crate) fn with_job_of(self, other: Self) -> Self {
        Self {
            job_id: other.job_id,
            job_user: other.job_user,
            ..self
        }
    }

    /// Returns what some owners have in common.
    pub fn common(owners: impl Iterator<Item = Self>) -> Self {
        owners.reduce(Self::shared_with).unwrap_or_default()
    }

    fn shared_with(self, other: Self) -> Self {
        let if_same = |a: Option<&'a str>, b| if a == b { a } else { None };
        // Pods of different namespaces may have one name, and so may containers of different pods.
        let namespace = if_same(self.namespace, other.namespace);
        let pod = namespace.and(if_same(self.pod, other.pod));
        Self {
            namespace,
            pod,
            container: pod.and(if_same(self.container, other.container)),
            job_id: if_same(self.job_id, other.job_id),
            job_user: if_same(self.job_user, other.job_user),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the namespace, the pod and the container that holders such as `ns/pod/name` share.
    fn shared(paths: &[&str]) -> String {
        let mut holders = Holders::default();
        for path in paths {
            let parts: Vec<&str> = path.split('/').collect();
            holders.containers.insert(Container {
                namespace: parts[0].into(),
                pod: parts[1].into(),
                name: parts[2].into(),
            });
        }
        let owner = holders.owner();
        let parts = [owner.namespace, owner.pod, owner.container];
        parts.map(|part| part.unwrap_or("-")).join("/")
    }

    #[test]
    fn a_shared_gpu_has_only_the_labels_that_are_true_of_all() {
        assert_eq!(shared(&["ml/train/main"]), "ml/train/main");
        assert_eq!(shared(&["ml/train/main", "ml/train/side"]), "ml/train/-");
        assert_eq!(shared(&["ml/train/main", "ml/serve/main"]), "ml/-/-");
        assert_eq!(shared(&["ml/train/main", "web/train/main"]), "-/-/-");
    }
}
