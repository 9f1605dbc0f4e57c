<?xml version="1.0" ?>
<System openmmVersion="8.6.1" type="System" version="1">
<PeriodicBoxVectors>
<A x="2" y="0" z="0"/>
<B x="0" y="2" z="0"/>
<C x="0" y="0" z="2"/>
</PeriodicBoxVectors>
<Particles>
<Particle mass="2"/>
<Particle mass="1"/>
</Particles>
<Constraints/>
<Forces>
<Force alpha="0" cutoff="1" dispersionCorrection="1" ewaldTolerance=".0005" exceptionsUsePeriodic="0" forceGroup="0" includeDirectSpace="1" ljAlpha="0" ljnx="0" ljny="0" ljnz="0" method="4" name="NonbondedForce" nx="0" ny="0" nz="0" recipForceGroup="-1" rfDielectric="78.3" switchingDistance=".8" type="NonbondedForce" useSwitchingFunction="1" version="4">
<GlobalParameters>
<Parameter default="1" name="g"/>
</GlobalParameters>
<ParticleOffsets>
<Offset eps="1" parameter="g" particle="1" q="1" sig="0"/>
</ParticleOffsets>
<ExceptionOffsets>
<Offset eps="1" exception="0" parameter="g" q="1" sig="0"/>
</ExceptionOffsets>
<Particles>
<Particle eps="1" q="1" sig=".3"/>
<Particle eps="1" q="1" sig=".3"/>
</Particles>
<Exceptions>
<Exception eps="1" p1="0" p2="1" q="1" sig="1"/>
</Exceptions>
</Force>
<Force cutoff="1" forceGroup="0" method="0" name="GBSAOBCForce" soluteDielectric="1" solventDielectric="78.3" surfaceAreaEnergy="2.25936" type="GBSAOBCForce" version="2">
<Particles>
<Particle q="1" r=".2" scale="1"/>
<Particle q="1" r=".2" scale="1"/>
</Particles>
</Force>
<Force cutoff="1" forceGroup="0" method="1" name="CustomGBForce" type="CustomGBForce" version="2">
<PerParticleParameters><Parameter name="a"/></PerParticleParameters>
<GlobalParameters><Parameter default="1" name="salt"/></GlobalParameters>
<ComputedValues>
<Value expression="step(a1+a2-r)*log(max(a1,abs(r-a2)))" name="I" type="1"/>
<Value expression="1/(1/a-tanh(I))+z" name="B" type="0"/>
</ComputedValues>
<EnergyTerms>
<Term expression="salt/B" type="0"/>
<Term expression="exp(-salt*r)/sqrt(r^2+B1*B2)" type="2"/>
</EnergyTerms>
<Particles><Particle param1=".2"/><Particle param1=".1"/></Particles>
<Exclusions><Exclusion p1="0" p2="1"/></Exclusions>
<Functions/>
</Force>
<Force forceGroup="0" frequency="25" name="MonteCarloBarostat" pressure="1" randomSeed="0" rigidScaling="1" temperature="300" type="MonteCarloBarostat" version="1"/>
</Forces>
</System>
